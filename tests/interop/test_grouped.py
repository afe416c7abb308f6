"""Real weights through bitsandbytes and MLX, in every variant, decode as those libraries decode them."""

import itertools
import json

import bitsandbytes as bnb
import mlx.core as mx
import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.torch import save_file

from support.command_line import quantloupe
from support.tensor_files import load


@pytest.fixture(scope="module", autouse=True)
def _eager():
    """bitsandbytes would compile its kernels for each shape, which takes minutes."""
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.fixture(scope="module")
def weights():
    with safe_open(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"), "pt") as file:
        return {
            "k_proj": file.get_tensor("model.layers.0.self_attn.k_proj.weight"),
            "down_proj": file.get_slice("model.layers.29.mlp.down_proj.weight")[:96],
            "embed_tokens": file.get_slice("model.embed_tokens.weight")[:128],
        }


def assert_decodes_as(folder, config, expected, layouts):
    (folder / "config.json").write_text(json.dumps(config))
    listed = quantloupe("inspect", folder)
    assert {tensor["layout"] for tensor in listed["tensors"]} == layouts
    assert quantloupe("dequantize", folder, "--output", folder / "plain", "--dtype", "f32")["findings"] == []
    decoded = load(folder / "plain/model.safetensors")
    assert decoded.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(decoded[name], values, err_msg=name, strict=True)


@pytest.mark.parametrize("storage", [torch.uint8, torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", ["nf4", "fp4"])
def test_bitsandbytes_4bit(weights, tmp_path, kind, nested, storage):
    # Rows of 576 are whole blocks of 64 only, and an odd count leaves half a byte.
    matrices = weights | ({"odd": weights["k_proj"][:101, :333]} if storage == torch.uint8 else {})
    stored, expected = {}, {}
    for (module, weight), block in itertools.product(matrices.items(), [64, 128, 4096]):
        name = f"{module}.{block}.weight"
        codes, state = bnb.functional.quantize_4bit(
            weight.contiguous(),
            blocksize=block,
            compress_statistics=nested,
            quant_type=kind,
            quant_storage=storage,
        )
        stored[name] = codes
        stored |= {f"{name}.{key}": part.clone() for key, part in state.as_dict(packed=True).items()}
        # As one row: the library's AVX-512 kernel, unlike its quantizer, starts a new block with each row.
        state.dtype, state.shape = torch.float32, torch.Size([1, weight.numel()])
        values = bnb.functional.dequantize_4bit(codes, state).reshape(weight.shape)
        assert (values - weight).norm() < 0.3 * weight.norm()
        expected[name] = values.numpy()
    save_file(stored, tmp_path / "model.safetensors")
    config = {"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}}
    assert_decodes_as(tmp_path, config, expected, {f"bnb-{kind}"})


def test_bitsandbytes_int8(weights, tmp_path):
    stored, expected = {}, {}
    for module, weight in weights.items():
        layer = bnb.nn.Linear8bitLt(*weight.shape[::-1], bias=False, has_fp16_weights=False)
        layer.load_state_dict({"weight": weight})
        parts = layer.to("cpu").state_dict()
        stored |= {f"{module}.{key}": part for key, part in parts.items()}
        values = bnb.functional.int8_vectorwise_dequant(parts["weight"], parts["SCB"])
        expected[f"{module}.weight"] = values.numpy()
    save_file(stored, tmp_path / "model.safetensors")
    config = {"quantization_config": {"quant_method": "bitsandbytes", "load_in_8bit": True}}
    assert_decodes_as(tmp_path, config, expected, {"bnb-int8"})


MLX_SETTINGS = [
    *(
        {"mode": "affine", "bits": bits, "group_size": size}
        for bits in (2, 3, 4, 5, 6, 8)
        for size in (32, 64, 128)
    ),
    {"mode": "mxfp4", "bits": 4, "group_size": 32},
    {"mode": "nvfp4", "bits": 4, "group_size": 16},
    {"mode": "mxfp8", "bits": 8, "group_size": 32},
]


@pytest.mark.parametrize("settings", MLX_SETTINGS, ids=lambda settings: "-".join(map(str, settings.values())))
def test_mlx(weights, tmp_path, settings):
    experts = weights["down_proj"].reshape(4, 24, -1)
    matrices = weights | {"mlp.switch_mlp.down_proj": experts, "mlp.experts.down_proj": experts}
    overrides = {"k_proj": {"bits": 8, "group_size": 32}, "embed_tokens": True}
    stored, expected = {}, {}
    for module, weight in matrices.items():
        own = overrides[module] if module == "k_proj" else settings
        width = weight.shape[-1] // own["group_size"] * own["group_size"]
        codes, *grids = mx.quantize(mx.array(weight[..., :width].float().numpy()).astype(mx.bfloat16), **own)
        names = (f"{module}.{leaf}" for leaf in ("weight", "scales", "biases"))
        stored |= dict(zip(names, (codes, *grids), strict=False))
        widened = [grid if grid.dtype == mx.uint8 else grid.astype(mx.float32) for grid in grids]
        expected[f"{module}.weight"] = np.array(mx.dequantize(codes, *widened, **own, dtype=mx.float32))
    mx.save_safetensors(str(tmp_path / "model.safetensors"), stored, {"format": "mlx"})
    config = dict.fromkeys(["quantization", "quantization_config"], settings | overrides)
    assert_decodes_as(tmp_path, config, expected, {"mlx-affine", f"mlx-{settings['mode']}"})
