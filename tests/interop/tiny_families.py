"""Tiny random models of many families, as transformers saves them.

Each matrix holds only 0 and plus or minus a power of two, which every scheme stores exactly. A quantized copy
must therefore compute what the original does, and no decoder of ours is needed to judge a loader.
"""

import torch
import transformers
from safetensors.torch import load_file, save_file

AUTO_CLASSES = {
    "AutoModelForCausalLM": """llama mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next qwen3_5_text
        qwen3_5_moe_text gemma gemma2 gemma3_text gemma3n_text gemma4_text phi phi3 phimoe deepseek_v2
        deepseek_v3 deepseek_v32 glm_moe_dsa gpt_bigcode gpt_neox gptj gpt_oss opt bloom falcon stablelm
        starcoder2 olmo2 olmoe cohere granite granitemoe granitemoeshared glm4 glm4_moe llama4_text mamba
        mamba2 jamba nemotron_h smollm3 minimax_m2 deepseek_v4""",
    "AutoModelForImageTextToText": """gemma3 llava mistral3 qwen2_5_vl qwen3_vl qwen3_vl_moe qwen3_5
        qwen3_5_moe llama4""",
    "AutoModelForSeq2SeqLM": "t5",
    "AutoModelForMaskedLM": "bert modernbert",
    "AutoModelForSpeechSeq2Seq": "whisper",
    "AutoModel": "dinov2",
}
FAMILIES = {family: name for name, families in AUTO_CLASSES.items() for family in families.split()}

WIDTH = 128
VOCABULARY = 320
SIZES = {
    2: """num_hidden_layers num_layers num_decoder_layers decoder_layers encoder_layers n_layer depth
        num_attention_heads num_key_value_heads num_heads n_head encoder_attention_heads
        decoder_attention_heads num_experts num_local_experts n_routed_experts num_experts_per_tok
        linear_num_key_heads linear_num_value_heads index_n_heads""",
    1: "n_group topk_group first_k_dense_replace n_groups n_shared_experts pad_token_id bos_token_id",
    0: "num_nextn_predict_layers num_kv_shared_layers",
    64: """head_dim global_head_dim d_kv linear_key_head_dim linear_value_head_dim qk_nope_head_dim
        v_head_dim qk_rope_head_dim rotary_dim mamba_head_dim""",
    WIDTH: """hidden_size d_model n_embd word_embed_proj_dim moe_intermediate_size shared_intermediate_size
        shared_expert_intermediate_size moe_shared_expert_intermediate_size q_lora_rank out_hidden_size
        hidden_size_per_layer_input laurel_rank o_lora_rank""",
    2 * WIDTH: """intermediate_size intermediate_size_mlp ffn_dim ffn_hidden_size d_ff encoder_ffn_dim
        decoder_ffn_dim""",
    VOCABULARY: "vocab_size vocab_size_per_layer_input",
    3: "eos_token_id decoder_start_token_id",
}
LATENT = {"kv_lora_rank": WIDTH, "head_dim": None}
BIASED_ROUTER = {**LATENT, "topk_method": "noaux_tc"}
HYBRID = {"layer_types": ["linear_attention", "full_attention"]}
SLIDING = {"layer_types": ["sliding_attention", "full_attention"]}
GEMMA_EXPERTS = {
    "enable_moe_block": True,
    "num_experts": 2,
    "top_k_experts": 2,
    "moe_intermediate_size": WIDTH,
}
SECTIONS = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [8, 12, 12]}}
# A value of None leaves a size to the config's own rule.
SETTINGS = {
    **dict.fromkeys(("deepseek_v3", "deepseek_v32", "glm_moe_dsa"), BIASED_ROUTER),
    **dict.fromkeys(("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"), HYBRID),
    **dict.fromkeys(("gemma3_text", "gemma3n_text"), SLIDING),
    **dict.fromkeys(("qwen2_5_vl_text", "qwen3_vl_text"), SECTIONS),
    "qwen3_vl_moe_text": {**SECTIONS, "norm_topk_prob": True, "moe_intermediate_size": 2 * WIDTH},
    "deepseek_v2": {**LATENT, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1},
    "deepseek_v4": {"head_dim": 128, "num_key_value_heads": 1, "o_groups": 2},
    "falcon": {"multi_query": False, "num_kv_heads": 2},
    "gemma4_text": {**SLIDING, **GEMMA_EXPERTS},
    "gpt_bigcode": {"multi_query": False},
    "glm4_moe": {"head_dim": 64},
    "minimax_m2": {"rotary_dim": 64, "scoring_func": "sigmoid", "use_routing_bias": True},
    "clip_vision_model": {"hidden_act": "gelu"},
    "jamba": {
        "attn_layer_period": 2,
        "attn_layer_offset": 1,
        "mamba_dt_rank": 128,
        "use_mamba_kernels": False,
    },
    "mamba": {"time_step_rank": 128},
    "mamba2": {"num_heads": 4, "chunk_size": 8, "state_size": 16},
    "nemotron_h": {
        "layers_block_type": ["mamba", "moe", "attention"],
        "num_hidden_layers": None,
        "mamba_num_heads": 4,
        "ssm_state_size": 16,
        "chunk_size": 8,
        "use_mamba_kernels": False,
    },
    "granitemoeshared": {"shared_intermediate_size": WIDTH},
    "llama4_vision_model": {
        "image_size": 28,
        "vision_output_dim": 128,
        "projector_input_dim": 128,
        "projector_output_dim": 128,
        "intermediate_size": 512,
    },
    "whisper": {"max_source_positions": 8, "begin_suppress_tokens": []},
    "dinov2": {"image_size": 28},
}


def tiny_config(default):
    """The config of `default`'s class with small sizes, and so for each config within it."""
    stated = default.to_dict()
    settings = {
        key: size for size, keys in SIZES.items() for key in keys.split() if stated.get(key) is not None
    }
    settings |= SETTINGS.get(default.model_type, {})
    for key in default.sub_configs:
        if (inner := getattr(default, key, None)) is not None:
            settings[key] = tiny_config(inner)
    if "deepstack_visual_indexes" in stated:
        settings["deepstack_visual_indexes"] = [0]
    return type(default)(**{key: value for key, value in settings.items() if value is not None})


def fill_exactly(matrices):
    """The size of the values differs by matrix and by band of rows, so a scale in the wrong place shows."""
    *stack, rows, _ = matrices.shape
    exponents = torch.randint(-4, -2, (*stack, -(-rows // WIDTH), 1)).repeat_interleave(WIDTH, -2)
    matrices.copy_(torch.randint(-1, 2, matrices.shape) * 2.0 ** (exponents[..., :rows, :] - 1))


def as_published(family, name, values):
    """vLLM reads these families as they were released, and transformers saves them otherwise."""
    if family in ("gemma3", "llava"):
        name = name.replace("vision_tower.", "vision_tower.vision_model.")
    if family == "qwen3_vl_moe" and ".experts." in name:
        values = values.transpose(1, 2)
    return name, values.contiguous().clone()


@torch.no_grad()
def save_tiny_model(family, folder, **settings):
    torch.manual_seed(0)
    config = tiny_config(transformers.AutoConfig.for_model(family))
    config.update(settings)
    config.get_text_config().update(settings)
    model = getattr(transformers, FAMILIES[family]).from_config(config, dtype=torch.bfloat16)
    for name, parameter in model.named_parameters():
        if parameter.is_floating_point() and (
            parameter.ndim == 2 or (parameter.ndim == 3 and "conv" not in name)
        ):
            fill_exactly(parameter)
    model.save_pretrained(folder)
    file = folder / "model.safetensors"
    tensors = dict(as_published(family, *item) for item in load_file(file).items())
    save_file(tensors, file, {"format": "pt"})
