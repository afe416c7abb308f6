"""Every FP8 code and every 16-bit float, on each SIMD target, against ml_dtypes."""

import numpy as np
import pytest

import oracle
from expectations import assert_none, check_scheme
from support.command_line import analyze, quantloupe, simd_targets
from support.tensor_files import DTYPES, load, save

FP8_TYPES = [name for name in DTYPES if name.startswith("F8")]
HALF_TYPES = ["BF16", "F16"]
every_target = pytest.mark.parametrize("target", simd_targets())
every_output = pytest.mark.parametrize("output", ["BF16", "F16", "F32"])


def every_value(dtype):
    size = np.dtype(DTYPES[dtype]).itemsize
    return np.arange(256**size).astype(f"u{size}").view(DTYPES[dtype])


def around_every_tie(dtype):
    """The F32 values halfway between neighbours of a 16-bit type, and those just either side."""
    values = every_value(dtype)[:0x8000].astype(np.float64)
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    ties = ((values[:-1] + values[1:]) / 2).astype(np.float32)
    near = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    return np.concatenate([near, -near])


def without_overflow(stored, output, scales=1):
    """Zeroes the values that would overflow the output, since `dequantize` refuses to write those."""
    values = stored.astype(np.float32)
    overflows = np.isfinite(values) & ~np.isfinite(
        (values * scales).astype(DTYPES[output]).astype(np.float32)
    )
    return np.where(overflows, np.zeros_like(stored), stored)


def assert_dequantizes_to(expected, tensors, output, target, folder):
    """Bit for bit, except that any NaN stands for any other."""
    path = save(folder / "in.safetensors", tensors)
    options = ["--dtype", output.lower(), "--simd", target, "--allow", "nonfinite-weight"]
    quantloupe("dequantize", path, "-o", folder / "out", *options)
    written = load(folder / "out/model.safetensors")
    assert written.keys() == expected.keys()
    for name, exact in expected.items():
        wanted, actual = exact.astype(DTYPES[output]), written[name]
        assert actual.dtype == wanted.dtype
        numbers, bits = ~np.isnan(wanted), f"u{wanted.itemsize}"
        np.testing.assert_array_equal(np.isnan(actual), ~numbers, name)
        np.testing.assert_array_equal(actual.view(bits)[numbers], wanted.view(bits)[numbers], name)


@every_target
@every_output
@np.errstate(over="ignore", invalid="ignore")
def test_every_fp8_code_times_its_scale(target, output, tmp_path):
    tensors, expected = {}, {}
    block_scales = np.array([[1, 0.0123, 3e-7], [77.7, 2.0**-130, 1e36]], np.float32)
    layers = {
        "block.weight_scale_inv": (block_scales, block_scales.repeat(128, 0).repeat(128, 1)[:141, :301])
    }
    layers |= {f"{index}.weight_scale": (scale, scale) for index, scale in enumerate(block_scales.flat)}
    for dtype in FP8_TYPES:
        for name, (stored_scale, scales) in layers.items():
            codes = without_overflow(np.resize(every_value(dtype), (141, 301)), output, scales)
            exact = codes.astype(np.float32) * scales
            # A matrix that would become all zeros is refused too.
            if exact[np.isfinite(exact)].astype(DTYPES[output]).any():
                weight = f"{dtype}.{name.partition('.')[0]}.weight"
                tensors |= {weight: codes, f"{dtype}.{name}": stored_scale}
                expected[weight] = exact
    assert_dequantizes_to(expected, tensors, output, target, tmp_path)


@every_target
@every_output
@np.errstate(over="ignore", invalid="ignore")
def test_every_value_converts(target, output, tmp_path):
    tensors = {dtype: every_value(dtype).reshape(16, -1) for dtype in FP8_TYPES + HALF_TYPES}
    tensors |= {f"ties_of_{dtype}": around_every_tie(dtype) for dtype in HALF_TYPES}
    tensors = {name: without_overflow(tensor, output) for name, tensor in tensors.items()}
    expected = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
    assert_dequantizes_to(expected, tensors, output, target, tmp_path)


@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize("fmt", [*oracle.FLOAT_FORMATS, "int4", "int8"])
def test_every_16_bit_value_rounds(dtype, fmt, tmp_path):
    """Runs of 128 neighbours are tensors of their own, so that one value's error is not lost in the sums."""
    tensors = {f"from_{128 * i:04x}": run for i, run in enumerate(every_value(dtype).reshape(-1, 1, 128))}
    path, scheme = save(tmp_path / "in.safetensors", tensors), f"{fmt}:unscaled"
    documents = [analyze(path, [scheme], "--simd", target) for target in simd_targets()]
    assert_none(check_scheme(documents, tensors, scheme))
