"""`check` passes small models of many families as transformers saves them, and knows their projections."""

import json
import re
import subprocess

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from support.command_line import BINARY

# Those whose every tensor quantloupe knows.
KNOWN = """llama mistral mixtral ministral3 granite granitemoe smollm3 phimoe ernie4_5 ernie4_5_moe
    seed_oss qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next qwen3_5_text qwen3_5_moe_text gemma gemma2
    gemma3_text phi phi3 deepseek_v2 deepseek_v3 glm4 glm4_moe gpt_oss minimax_m2 olmoe olmo2 olmo3
    cohere cohere2 starcoder2 gpt_neox gpt2 bert roberta gemma3 llava qwen3_vl_moe"""
OTHERS = """gpt_bigcode gptj opt bloom falcon mpt stablelm granitemoeshared jetmoe llama4_text mamba
    jamba helium nemotron_h t5 bart distilbert modernbert vit dinov2"""
CLASSES = {
    **dict.fromkeys(("bert", "roberta", "distilbert", "modernbert"), "AutoModelForMaskedLM"),
    **dict.fromkeys(("t5", "bart"), "AutoModelForSeq2SeqLM"),
    **dict.fromkeys(("gemma3", "llava", "qwen3_vl_moe"), "AutoModelForImageTextToText"),
    **dict.fromkeys(("vit", "dinov2"), "AutoModel"),
}
# No two sizes are alike, so a rule that takes one for another fails.
SIZES = {
    **dict.fromkeys(("num_hidden_layers", "num_decoder_layers", "decoder_layers", "depth"), 4),
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"), 3),
    **dict.fromkeys(("num_experts_per_tok", "moe_k", "n_group", "topk_group", "first_k_dense_replace"), 1),
    **dict.fromkeys(("num_attention_heads", "decoder_attention_heads", "num_heads"), 4),
    **dict.fromkeys(("hidden_size", "word_embed_proj_dim", "out_hidden_size"), 64),
    **dict.fromkeys(("intermediate_size", "intermediate_size_mlp", "ffn_dim", "d_ff", "hidden_dim"), 80),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 80),
    **dict.fromkeys(("shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"), 56),
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim", "mamba_head_dim", "kv_channels"), 8),
    "num_key_value_heads": 2,
    "head_dim": 24,
    "moe_intermediate_size": 40,
    "q_lora_rank": 36,
    "kv_lora_rank": 20,
    "vocab_size": 200,
    "max_position_embeddings": 128,
    "pad_token_id": 0,
}


def shrink(config):
    stated = config.to_dict()
    for key, value in SIZES.items():
        name = config.attribute_map.get(key, key)
        if isinstance(stated.get(name), int):
            setattr(config, name, value)
    for key in ("layer_types", "mlp_layer_types", "no_rope_layers"):
        if stated.get(key) and "num_hidden_layers" in stated:
            setattr(config, key, stated[key][: config.num_hidden_layers])
    for key in ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_layers"):
        if stated.get(key):  # transformers builds no such layer.
            setattr(config, key, 0)
    for key in config.sub_configs:
        if getattr(config, key, None) is not None:
            shrink(getattr(config, key))
    return config


def save(family, folder):
    torch.manual_seed(0)
    config = shrink(transformers.AutoConfig.for_model(family))
    model = getattr(transformers, CLASSES.get(family, "AutoModelForCausalLM")).from_config(config)
    with torch.no_grad():
        for matrix in (each for each in model.parameters() if each.ndim > 1):
            matrix.normal_(std=0.02)  # Some start as zeros, which `check` reports.
    model.save_pretrained(folder)
    return folder


def alarms(folder):
    run = subprocess.run([BINARY, "check", folder, "--json"], capture_output=True, text=True, timeout=600)
    return [each for each in json.loads(run.stdout)["findings"] if each["severity"] != "note"]


@pytest.fixture(scope="module")
def saved(request, tmp_path_factory):
    return save(request.param, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("saved", KNOWN.split() + OTHERS.split(), indirect=True)
def test_a_family_is_sound(saved):
    assert alarms(saved) == []


@pytest.mark.parametrize("saved", KNOWN.split(), indirect=True)
def test_each_absent_or_cut_projection_is_named(saved, tmp_path):
    tensors = load_file(saved / "model.safetensors")
    projection = re.compile(r"(?!.*(vis|experts\.\d|_gate\.)).*\.(layers?|h)\.[23]\..*\.weight")
    matrices = [name for name, tensor in tensors.items() if tensor.ndim == 2 and projection.fullmatch(name)]
    # One projection of layer 2 is removed, and all the others are cut.
    absent = next(name for name in matrices if ".2." in name)
    cut = {name: tensors[name][:-1, :-1].contiguous() for name in matrices if name != absent}
    del tensors[absent]
    save_file(tensors | cut, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text((saved / "config.json").read_text())

    found = alarms(tmp_path)
    assert [each["code"] for each in found if each["code"] != "tensor-shape"] == ["missing-tensor"]
    assert {each["tensor"] for each in found if each["code"] == "tensor-shape"} == set(cut)
    assert [each["tensor"] for each in found if each["code"] == "missing-tensor"] == [absent]
