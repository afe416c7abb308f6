"""A real model's layer, quantized by compressed-tensors, and gpt-oss's experts, against their libraries."""

import json

import compressed_tensors
import pytest
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.compressors.mx_utils import decompress_mx_scale
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization import QuantizationConfig, QuantizationScheme, preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import dequantize
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from support.command_line import quantloupe

MODULES = [f"model.layers.0.self_attn.{name}_proj" for name in "kv"]
STRATEGIES = {
    "tensor": {"strategy": "tensor"},
    "channel": {"strategy": "channel"},
    "group": {"strategy": "group", "group_size": 64},
    "block": {"strategy": "block", "block_structure": [128, 128]},
}
CASES = {
    "nvfp4": ("nvfp4-pack-quantized", "NVFP4A16"),
    "mxfp4": ("mxfp4-pack-quantized", "MXFP4A16"),
    "mxfp8": ("mxfp8-quantized", "MXFP8A16"),
}
for kind, strategy in STRATEGIES.items():
    CASES[f"fp8-{kind}"] = ("float-quantized", {"type": "float", **strategy})
    CASES[f"int8-{kind}"] = ("int-quantized", strategy)
    CASES[f"int8-{kind}-asym"] = ("int-quantized", {"symmetric": False, **strategy})
    CASES[f"packed4-{kind}-asym"] = ("pack-quantized", {"num_bits": 4, "symmetric": False, **strategy})
for bits in range(2, 9):
    grouped = {"num_bits": bits, **STRATEGIES["group"]}
    CASES[f"packed{bits}"] = ("pack-quantized", grouped)
    CASES[f"packed{bits}-asym"] = ("pack-quantized", {"symmetric": False, **grouped})


@pytest.fixture(scope="module")
def weights():
    with safe_open(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"), "pt") as file:
        return {module: file.get_tensor(f"{module}.weight") for module in MODULES}


def tiles(weight, arguments):
    """[grid..., elements of a tile]"""
    if arguments.strategy == "block":
        padded = torch.nn.functional.pad(weight, (0, -weight.shape[1] % 128, 0, -weight.shape[0] % 128))
        return padded.unfold(0, 128, 128).unfold(1, 128, 128).flatten(2)
    if arguments.strategy == "tensor":
        return weight.reshape(1, -1)
    return weight.reshape(len(weight), -1, arguments.group_size or weight.shape[1])


def compress(module, weight, case):
    """The config group, the stored arrays, and what the library makes of them in F32."""
    layout, recipe = CASES[case]
    if isinstance(recipe, str):
        scheme = preset_name_to_scheme(recipe, [module])
    else:
        scheme = QuantizationScheme(targets=[module], weights=recipe)
    scheme.format = layout
    state = {"weight": weight}
    if case == "nvfp4":
        state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
    overall = state.get("weight_global_scale")
    low, high = tiles(weight, scheme.weights).aminmax(dim=-1)
    scale, zero = calculate_qparams(low, high, scheme.weights, overall)
    compressor = BaseCompressor.get_value_from_registry(layout)
    stored = compressor.compress({**state, "weight_scale": scale, "weight_zero_point": zero}, scheme)

    scale = stored["weight_scale"]
    scale = (decompress_mx_scale(scale) if scale.dtype == torch.uint8 else scale).float()
    if case not in ("nvfp4", "mxfp4", "mxfp8"):
        return scheme, stored, compressor.decompress({**stored, "weight_scale": scale}, scheme)["weight"]
    # These compressors would round to BF16.
    codes = (
        stored["weight"] if case == "mxfp8" else unpack_fp4_from_uint8(stored["weight_packed"], *weight.shape)
    )
    return scheme, stored, dequantize(codes.float(), scale, args=scheme.weights, global_scale=overall)


def dequantized(folder, arrays, settings):
    (folder / "in").mkdir()
    save_file({name: array.contiguous() for name, array in arrays.items()}, folder / "in/model.safetensors")
    (folder / "in/config.json").write_text(json.dumps({"quantization_config": settings}))
    quantloupe("dequantize", folder / "in", "--dtype", "f32", "-o", folder / "out")
    return load_file(folder / "out/model.safetensors")


@pytest.mark.parametrize(
    "cases",
    [*((case, case) for case in CASES), ("fp8-block", "nvfp4"), ("packed3", "packed8-asym")],
    ids="+".join,
)
def test_decodes_as_compressed_tensors_does(cases, weights, tmp_path):
    groups, arrays, expected = {}, {}, {}
    for module, case in zip(MODULES, cases, strict=True):
        groups[module], stored, expected[f"{module}.weight"] = compress(module, weights[module], case)
        arrays |= {f"{module}.{name}": array for name, array in stored.items()}
    layout = CASES[cases[0]][0] if cases[0] == cases[1] else "mixed-precision"
    config = QuantizationConfig(config_groups=groups, format=layout, quantization_status="compressed")
    found = dequantized(tmp_path, arrays, {**config.model_dump(), "version": compressed_tensors.__version__})
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_gpt_oss_experts_are_written_as_transformers_holds_them(tmp_path):
    torch.manual_seed(0)
    blocks = torch.randint(256, (2, 1100, 70, 16), dtype=torch.uint8)
    scales = torch.randint(110, 135, (2, 1100, 70), dtype=torch.uint8)
    name = "model.layers.0.mlp.experts.down_proj"
    arrays = {f"{name}_blocks": blocks, f"{name}_scales": scales}
    expected = {name: convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)}
    torch.testing.assert_close(
        dequantized(tmp_path, arrays, {"quant_method": "mxfp4"}), expected, rtol=0, atol=0
    )
