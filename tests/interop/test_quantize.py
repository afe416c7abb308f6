"""What `quantize` writes decodes to the oracle's values, whatever the scheme, the type and the container."""

import numpy as np
import pytest

import oracle
from support.command_line import quantloupe
from support.tensor_files import DTYPES, load, save

SCHEMES = [
    *[("fp8", "fp8"), ("e4m3:block48x32:pow2", "fp8"), ("e5m2:tensor", "comfyui")],
    *(
        (scheme, "compressed-tensors")
        for scheme in [
            *["e4m3:tensor", "e4m3:channel:scale=bf16", "e4m3:block16x16", "nvfp4", "int8:group32"],
            *["int4:group32:asym:scale=f16", "int4:channel:full", "int8:tensor:asym", "int6:group3:pow2"],
            *(f"int{bits}:channel:asym" for bits in range(2, 9)),
        ]
    ),
]
FUSED = ["layers.0.gate_proj.weight", "layers.0.up_proj.weight"]


@pytest.fixture(scope="module")
def weights():
    random = np.random.default_rng(2)
    return {
        FUSED[0]: (random.standard_normal((1040, 288)) * 0.02).astype(DTYPES["BF16"]),
        FUSED[1]: random.standard_normal((48, 288)).astype(np.float16),
        "layers.0.heavy_tails.weight": random.standard_t(1.5, (144, 96)).astype(np.float32),
        "layers.0.doubles.weight": random.random((16, 96)) + 1,
        "layers.0.ties.weight": (random.integers(-14, 15, (16, 96)) / 2).astype(np.float32),
        "layers.0.zeros.weight": np.zeros((16, 96), np.float32),
    }


def expected_values(weights, scheme, layout):
    values = {name: tensor.astype(np.float32) for name, tensor in weights.items()}
    expected = {name: oracle.round_trip(tensor, scheme) for name, tensor in values.items()}
    if layout != "comfyui" and scheme in ("e4m3:tensor", "nvfp4"):
        joined = oracle.round_trip(np.concatenate([values[name] for name in FUSED]), scheme)
        expected.update(zip(FUSED, np.split(joined, [len(values[FUSED[0]])]), strict=True))
    return expected


@pytest.mark.parametrize(("scheme", "layout"), SCHEMES)
def test_the_output_decodes_to_the_oracles_values(weights, scheme, layout, tmp_path):
    source = save(tmp_path / "in.safetensors", weights)
    report = quantloupe(
        "quantize", source, "--rule", f"*={scheme}", "--layout", layout, "-o", tmp_path / "out"
    )
    assert not report["skipped"]
    quantloupe("dequantize", tmp_path / "out", "--dtype", "f32", "-o", tmp_path / "plain")
    found = load(tmp_path / "plain/model.safetensors")
    expected = expected_values(weights, scheme, layout)
    for entry in report["tensors"]:
        name = entry["name"]
        # NVFP4's files hold the global scale's reciprocal, which rounds once more.
        np.testing.assert_allclose(found[name], expected[name], rtol=3e-7 * (scheme == "nvfp4"), err_msg=name)
        error = found[name].astype(np.float64) - weights[name].astype(np.float32)
        assert entry["results"][0]["mse"] == pytest.approx(np.mean(error**2), rel=1e-5, abs=1e-13), name


def test_another_container_gives_the_same_arrays(weights, tmp_path):
    plain = {name: tensor.astype(np.float32) for name, tensor in weights.items()}
    np.savez_compressed(tmp_path / "in.npz", **{name: np.asfortranarray(x) for name, x in plain.items()})
    outputs = []
    for source in (tmp_path / "in.npz", save(tmp_path / "in.safetensors", plain)):
        quantloupe("quantize", source, "--scheme", "int4:group32", "-o", tmp_path / source.suffix[1:])
        arrays = load(tmp_path / source.suffix[1:] / "model.safetensors")
        outputs.append({name: array.tobytes() for name, array in arrays.items()})
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == 3 * len(plain)
