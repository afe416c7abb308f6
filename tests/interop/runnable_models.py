"""Tiny random models of each family that `evaluate` runs, and what transformers computes from them.

Norms and biases get noise, and windows are longer than any sliding window, or mistakes would not show.
"""

import subprocess

import numpy as np
import torch
import transformers

from support.command_line import BINARY

VOCABULARY = 1100  # More than one slice of the head.
CONTEXT = 80  # More than one block of queries.
SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "pad_token_id": None,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
HYBRID = {
    "head_dim": 32,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 24,
    "linear_value_head_dim": 16,
    "rope_parameters": {"rope_theta": 1e4, "partial_rotary_factor": 0.25, "mrope_section": [2, 1, 1]},
}
HYBRID_EXPERTS = {**HYBRID, **EXPERTS, "shared_expert_intermediate_size": 64}
DEEPSEEK = {
    "num_key_value_heads": 4,
    "q_lora_rank": 32,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 16,
    "qk_rope_head_dim": 8,
    "v_head_dim": 24,
    "first_k_dense_replace": 1,
    "n_routed_experts": 12,
    "n_group": 4,
    "topk_group": 2,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 32,
    "n_shared_experts": 2,
}
GEMMA = {
    "head_dim": 24,
    "query_pre_attn_scalar": 20,
    "sliding_window": 17,
    "layer_types": ["sliding_attention", "full_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e5},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e3},
    },
}


def rope(kind, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 1e3, **settings}}


STRETCHED = {"factor": 4.0, "original_max_position_embeddings": 64}
FACTORS = {"short_factor": [1.0, 1.1, 1.3, 1.5, 1.8, 2.0], "long_factor": [1.0, 2.0, 3.0, 5.0, 7.0, 9.0]}
# A case's model_type, and its settings besides SMALL.
CASES = {
    "gpt2": ("gpt2", {}),
    "gpt2-scaled-by-layer": ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "n_inner": 80}),
    "llama": ("llama", {"tie_word_embeddings": True}),
    "llama-biases": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 24}),
    "llama-linear": ("llama", rope("linear", factor=4.0)),
    "llama3": ("llama", rope("llama3", low_freq_factor=1.0, high_freq_factor=4.0, **STRETCHED)),
    "llama-yarn": ("llama", rope("yarn", **STRETCHED)),
    "mistral": ("mistral", {"sliding_window": 19}),
    "mixtral": ("mixtral", {"num_local_experts": 4}),
    "phi3": ("phi3", {"sliding_window": 70}),
    "phi3-longrope": (
        "phi3",
        {"original_max_position_embeddings": 64, **rope("longrope", partial_rotary_factor=0.75, **FACTORS)},
    ),
    "qwen2": ("qwen2", {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "qwen3_moe": ("qwen3_moe", {**EXPERTS, "head_dim": 32, "norm_topk_prob": True}),
    "qwen3_moe-partly-dense": ("qwen3_moe", {**EXPERTS, "mlp_only_layers": [0], "norm_topk_prob": False}),
    "qwen3_5_text": ("qwen3_5_text", HYBRID),
    "qwen3_5": ("qwen3_5", HYBRID),
    "qwen3_5_moe_text": ("qwen3_5_moe_text", HYBRID_EXPERTS),
    "qwen3_5_moe": ("qwen3_5_moe", HYBRID_EXPERTS),
    "deepseek_v3": ("deepseek_v3", {**DEEPSEEK, **rope("yarn", mscale=1.0, mscale_all_dim=0.8, **STRETCHED)}),
    "deepseek_v3-plain-queries": ("deepseek_v3", {**DEEPSEEK, "q_lora_rank": None, "rope_interleave": False}),
    "gemma3_text": ("gemma3_text", GEMMA),
    "gemma3": ("gemma3", GEMMA),
}
QWEN_TOWER = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 64}
TOWERS = {
    "qwen3_5": QWEN_TOWER,
    "qwen3_5_moe": QWEN_TOWER,
    "gemma3": {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2},
}


def auto_class(model_type):
    has_tower = model_type in TOWERS
    return transformers.AutoModelForImageTextToText if has_tower else transformers.AutoModelForCausalLM


def config_of(case, **changes):
    model_type, settings = CASES[case]
    settings = {**SMALL, **settings, **changes}
    if model_type == "gpt2":
        del settings["intermediate_size"], settings["num_key_value_heads"]
    if model_type in TOWERS:
        settings = {"text_config": settings, "vision_config": TOWERS[model_type]}
    return transformers.AutoConfig.for_model(model_type, **settings)


def tiny_model(case, **changes):
    torch.manual_seed(0)
    config = config_of(case, **changes)
    model = auto_class(config.model_type).from_config(config, dtype=torch.float32).eval()
    for name, values in model.state_dict().items():
        if values.ndim == 1:
            values += 0.2 * torch.randn_like(values)
        else:
            values.normal_(std=0.4 if "conv1d" in name else 0.12)
        if name.endswith("A_log"):  # So that the state lasts for some tokens.
            values -= 4
    return model


def load_model(folder):
    model_type = transformers.AutoConfig.from_pretrained(folder).model_type
    return auto_class(model_type).from_pretrained(folder, dtype=torch.float32).eval()


def random_ids(windows=3, context=CONTEXT, vocabulary=VOCABULARY):
    return np.random.default_rng(0).integers(3, vocabulary, (windows, context))


def logits_of(model, ids):
    with torch.no_grad():
        return model(torch.from_numpy(ids).long(), use_cache=False).logits


def our_logits(checkpoint, ids, folder):
    np.save(folder / "logits_ids.npy", ids)
    driver = BINARY.parent.parent / "tests" / "logits_driver"
    subprocess.run([driver, checkpoint, folder / "logits_ids.npy", folder / "logits"], check=True)
    return torch.from_numpy(np.fromfile(folder / "logits", np.float32).reshape(*ids.shape, -1))


def figures_of(original, copy, ids):
    """What `evaluate` must report for two sets of logits."""
    p, q = (logits.double().log_softmax(-1) for logits in (original, copy))
    kl = (p.exp() * (p - q)).sum(-1).flatten().numpy()
    following = torch.from_numpy(ids).long()[:, 1:, None]
    return {
        "kl": {
            "mean": kl.mean(),
            "standard_error": kl.std(ddof=1) / len(kl) ** 0.5,
            "median": np.median(kl),
            "p99": np.quantile(kl, 0.99),
            "max": kl.max(),
        },
        "top1_agreement": (p.argmax(-1) == q.argmax(-1)).double().mean().item(),
        "reference_perplexity": (-p[:, :-1].gather(2, following).mean()).exp().item(),
        "perplexity": (-q[:, :-1].gather(2, following).mean()).exp().item(),
    }
