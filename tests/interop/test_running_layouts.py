"""Copies in other tools' layouts run as transformers runs the weights that they stand for."""

import json
import re
import shutil

import bitsandbytes as bnb
import mlx.core as mx
import numpy as np
import pytest
import torch
from compressed_tensors.quantization import QuantizationConfig
from safetensors.torch import load_file, save_file

from gguf_conversion import reordered, tensors_of_text_part
from runnable_models import load_model, logits_of, our_logits, random_ids
from test_compressed_tensors import compress
from test_running import assert_figures, evaluate, saved

GROUP = 32
WHOLE_GROUPS = {"intermediate_size": 128}


def write_copy(model, tensors, settings):
    copy = model.with_name("copy")
    copy.mkdir()
    (copy / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text()) | settings))
    if tensors:
        save_file({name: v.contiguous().clone() for name, v in tensors.items()}, copy / "model.safetensors")
    return copy


def assert_runs_as(model, copy, weights):
    """`weights` are the copy's values under the original's names."""
    folder, ids = model.parent, random_ids()
    plain = shutil.copytree(model, folder / "plain")
    save_file(
        {name: v.contiguous() for name, v in weights.items()}, plain / "model.safetensors", {"format": "pt"}
    )
    expected = load_model(plain)
    if (copy / "config.json").exists():
        torch.testing.assert_close(our_logits(copy, ids, folder), logits_of(expected, ids), rtol=0, atol=1e-4)
    document = evaluate(folder, model, copy, "--activations", "none")
    assert document["results"][0]["kl"]["mean"] > 1e-6
    assert_figures(document, load_model(model), expected, ids)


def packed(codes):
    """Eight codes of each row to a word, with the first in the low bits."""
    return (codes.long().unflatten(1, (-1, 8)) << torch.arange(0, 32, 4)).sum(-1).int()


def rounded_in_groups(weight, groups):
    """Codes, zero points and scales with inputs as rows, and the weight that they stand for."""
    members = torch.stack([weight.T[groups == group] for group in groups.unique()])
    low, high = members.aminmax(dim=1)
    scales = ((high - low) / 15).half()
    zeros = (-low / scales).round().clamp(1, 15)
    codes = ((weight.T / scales[groups]).round() + zeros[groups]).clamp(0, 15)
    return codes, zeros, scales, ((codes - zeros[groups]) * scales[groups]).T


def as_gptq(_, weight):
    groups = torch.randperm(weight.shape[1]) // GROUP
    codes, zeros, scales, values = rounded_in_groups(weight, groups)
    parts = {
        "qweight": packed(codes.T).T,
        "qzeros": packed(zeros - 1),
        "scales": scales,
        "g_idx": groups.int(),
    }
    return (
        parts,
        values,
        {"quant_method": "gptq", "bits": 4, "group_size": GROUP, "sym": False, "desc_act": True},
    )


def as_awq(_, weight):
    codes, zeros, scales, values = rounded_in_groups(weight, torch.arange(weight.shape[1]) // GROUP)
    qweight, qzeros = (
        packed(each.unflatten(1, (-1, 8))[..., [0, 2, 4, 6, 1, 3, 5, 7]].flatten(1))
        for each in (codes, zeros)
    )
    settings = {"quant_method": "awq", "bits": 4, "group_size": GROUP, "zero_point": True, "version": "gemm"}
    return {"qweight": qweight, "qzeros": qzeros, "scales": scales}, values, settings


def as_bitsandbytes(_, weight):
    with torch.compiler.set_stance("force_eager"):
        codes, state = bnb.functional.quantize_4bit(
            weight.contiguous(), compress_statistics=True, quant_type="nf4"
        )
        parts = {f"weight.{key}": part.clone() for key, part in state.as_dict(packed=True).items()}
        state.shape = torch.Size([1, weight.numel()])  # As in test_grouped.py.
        values = bnb.functional.dequantize_4bit(codes, state).reshape(weight.shape)
    return {"weight": codes, **parts}, values, {"quant_method": "bitsandbytes", "load_in_4bit": True}


def as_compressed(case):
    def quantize(module, weight):
        scheme, parts, values = compress(module, weight, case)
        scheme.targets = ["Linear"]
        config = QuantizationConfig(
            config_groups={"group_0": scheme},
            format=scheme.format,
            quantization_status="compressed",
            ignore=["lm_head"],
        )
        return parts, values, config.model_dump(mode="json")

    return quantize


METHODS = {
    "gptq": as_gptq,
    "awq": as_awq,
    "bitsandbytes": as_bitsandbytes,
    **{case: as_compressed(case) for case in ("packed4-asym", "fp8-channel", "nvfp4")},
}


@pytest.mark.parametrize(
    ("method", "case"),
    [
        *[(method, "llama-biases" if method == "gptq" else "llama") for method in METHODS],
        ("gptq", "gpt2"),
        ("bitsandbytes", "gpt2"),
        ("awq", "qwen3_moe"),
        ("gptq", "mixtral"),
    ],
)
def test_a_quantized_copy(method, case, tmp_path):
    model = saved(case, tmp_path, **WHOLE_GROUPS)
    weights, stored = load_file(model / "model.safetensors"), {}
    for name, weight in weights.items():
        module = name.removesuffix(".weight")
        if not re.search(r"(_proj|\.w\d|\.c_\w+)\.weight", name):
            stored[name] = weight
            continue
        is_turned = case == "gpt2"  # These methods make a linear layer of a Conv1D.
        parts, values, settings = METHODS[method](module, weight.T if is_turned else weight)
        stored |= {f"{module}.{leaf}": part for leaf, part in parts.items()}
        weights[name] = values.T if is_turned else values
    assert_runs_as(model, write_copy(model, stored, {"quantization_config": settings}), weights)


def through_mlx(weight):
    parts = mx.quantize(mx.array(weight.contiguous().numpy()), group_size=GROUP, bits=4)
    return parts, torch.from_numpy(np.array(mx.dequantize(*parts, group_size=GROUP, bits=4)))


def as_in_mlx_lm(tensors, case):
    """The names and shapes that mlx-lm gives the tensors before it quantizes them."""
    result = {}
    for original, values in tensors_of_text_part(tensors).items():
        name = original.replace(".experts.", ".switch_mlp.")
        if case == "mixtral":
            name = name.replace(".mlp.", ".block_sparse_moe.")
        if not case.startswith("qwen3_5"):
            result[name] = values
        elif "conv1d" in name:
            result[f"language_model.{name}"] = values.mT
        else:
            is_shifted = name.endswith("norm.weight") and "linear_attn" not in name
            result[f"language_model.{name}"] = values + 1 if is_shifted else values
    return result


def is_quantized_by_mlx(name, values):
    return values.ndim > 1 and values.shape[-1] % GROUP == 0 and not name.endswith("mlp.gate.weight")


@pytest.mark.parametrize("case", ["llama", "mixtral", "qwen3_moe", "qwen3_5", "qwen3_5_moe", "deepseek_v3"])
def test_an_mlx_copy(case, tmp_path):
    model = saved(case, tmp_path, **({"qk_nope_head_dim": GROUP} if case == "deepseek_v3" else {}))
    weights, stored = load_file(model / "model.safetensors"), {}
    tensors = as_in_mlx_lm(weights, case)
    for name, values in weights.items():
        if is_quantized_by_mlx(name, values) and "visual" not in name and "kv_b_proj" not in name:
            weights[name] = through_mlx(values)[1]
    # mlx-lm splits DeepSeek's step up as llama.cpp does.
    for name in [name for name in tensors if "kv_b_proj" in name]:
        keys, values = tensors.pop(name).unflatten(0, (4, -1)).tensor_split([GROUP], dim=1)
        tensors |= {
            name.replace("kv_b_proj", "embed_q"): keys.mT,
            name.replace("kv_b_proj", "unembed_out"): values,
        }
        weights[name] = torch.cat([through_mlx(keys.mT)[1].mT, through_mlx(values)[1]], dim=1).flatten(0, 1)
    for name, values in tensors.items():
        if is_quantized_by_mlx(name, values):
            names = (name.removesuffix("weight") + leaf for leaf in ("weight", "scales", "biases"))
            stored |= dict(zip(names, through_mlx(values)[0], strict=True))
        else:
            stored[name] = mx.array(values.contiguous().numpy())
    settings = {key: {"group_size": GROUP, "bits": 4} for key in ("quantization", "quantization_config")}
    copy = write_copy(model, {}, settings)
    mx.save_safetensors(str(copy / "model.safetensors"), stored, {"format": "mlx"})
    assert_runs_as(model, copy, weights)


def in_bf16(model):
    return {name: values.bfloat16() for name, values in load_file(model / "model.safetensors").items()}


@pytest.mark.parametrize("case", ["llama", "gpt2"])
def test_a_pytorch_file(case, tmp_path):
    """A state_dict holds a tied head too."""
    model = saved(case, tmp_path)
    copy = write_copy(model, {}, {})
    torch.save(load_model(model).bfloat16().state_dict(), copy / "pytorch_model.bin")
    assert_runs_as(model, copy, in_bf16(model))


MISTRAL_NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{letter}_proj": f"attention.w{letter}" for letter in "qkvo"},
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
    "block_sparse_moe": "feed_forward",
}


@pytest.mark.parametrize("case", ["mistral", "mixtral"])
def test_mistrals_own_names_with_the_config_of_the_original(case, tmp_path):
    model, copy = saved(case, tmp_path), tmp_path / "copy"
    weights, stored = in_bf16(model), {}
    for original, values in weights.items():
        name = original
        for usual, own in MISTRAL_NAMES.items():
            name = name.replace(usual, own)
        is_rotated = re.search(r"\.w[qk]\.", name)
        stored[name] = (
            torch.cat([reordered(head, 2, 8) for head in values.split(16)]) if is_rotated else values
        )
    copy.mkdir()
    save_file(stored, copy / "consolidated.safetensors")
    assert_runs_as(model, copy, weights)
