#!/usr/bin/env python3
"""The arithmetic of the schemes in plain NumPy: slow, short, and independent of the engine.

    oracle.py FILE.safetensors SCHEME[,SCHEME...]     prints {tensor: {scheme: metrics}} as JSON

Covers unquantized tensors stored outputs-first, and valid schemes without `search`.
Needs numpy, ml_dtypes and safetensors; the q8_0 and q4_0 presets need gguf.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors

F32 = np.float32
Array = np.ndarray

FLOAT_FORMATS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e2m1": ml_dtypes.float4_e2m1fn,
}
STORED_DTYPES = {"F64": np.float64, "F32": F32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
SCALE_DTYPES = {"scale=bf16": ml_dtypes.bfloat16, "scale=f16": np.float16}
ALIASES = {"fp8": "e4m3:block128x128"}
NF4 = np.array([
    -1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
    -0.18477343022823334, -0.09105003625154495, 0, 0.07958029955625534, 0.16093020141124725,
    0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
    0.7229568362236023, 1,
], F32)  # fmt: skip


def largest(fmt: str) -> np.float32:
    if fmt.startswith("int"):
        return F32(2 ** (int(fmt[3:]) - 1) - 1)
    return F32(ml_dtypes.finfo(FLOAT_FORMATS[fmt]).max)


def round_to(fmt: str, y: Array) -> Array:
    """Saturate, then round to the nearest value of the format, ties to even."""
    y = np.clip(y, -largest(fmt), largest(fmt))
    return np.rint(y) if fmt.startswith("int") else y.astype(FLOAT_FORMATS[fmt]).astype(F32)


def tile_shape(granularity: str, rows: int, cols: int) -> tuple[int, int]:
    if granularity == "tensor":
        return rows, cols
    if granularity == "channel":
        return 1, cols
    if granularity.startswith("group"):
        return 1, int(granularity[5:])
    height, width = granularity.removeprefix("block").split("x")
    return int(height), int(width)


def per_tile(x: Array, shape: tuple[int, int], quantize: Callable[[Array], Array]) -> Array:
    """Applies `quantize` to a [tile row, row, tile column, column] view; zeros pad ragged edges."""
    (rows, cols), (height, width) = x.shape, shape
    padded = np.pad(x, ((0, -rows % height), (0, -cols % width)))
    tiles = padded.reshape(padded.shape[0] // height, height, -1, width)
    return quantize(tiles).reshape(padded.shape)[:rows, :cols]


def amax(tiles: Array) -> Array:
    return np.abs(tiles).max(axis=(1, 3), keepdims=True)


def stored_scale(span: Array, steps: Array | np.float32, options: list[str]) -> Array:
    """span / steps, as the scale's type holds it: positive and finite, and 1 for an all-zero tile."""
    dtype = next((SCALE_DTYPES[option] for option in options if option in SCALE_DTYPES), F32)
    limits = ml_dtypes.finfo(dtype)
    scale = np.clip(span / steps, F32(limits.smallest_subnormal), F32(limits.max))
    if "pow2" in options:
        fraction, exponent = np.frexp(scale)
        scale = np.ldexp(F32(1), np.clip(exponent - (fraction == 0.5), -127, 127))
    return np.where(span == 0, F32(1), scale.astype(dtype).astype(F32))


def symmetric(tiles: Array, fmt: str, options: list[str]) -> Array:
    if "full" in options:
        scale = stored_scale(amax(tiles), largest(fmt) + F32(0.5), options)
        return np.clip(np.rint(tiles / scale), -largest(fmt) - 1, largest(fmt)) * scale
    scale = stored_scale(amax(tiles), largest(fmt), options)
    return round_to(fmt, tiles / scale) * scale


def asymmetric(tiles: Array, fmt: str, options: list[str]) -> Array:
    top = F32(2 ** int(fmt[3:]) - 1)
    low = np.minimum(tiles.min(axis=(1, 3), keepdims=True), F32(0))
    high = np.maximum(tiles.max(axis=(1, 3), keepdims=True), F32(0))
    factor = np.where(np.isfinite(high - low), F32(1), F32(0.5))  # Halving both keeps the quotient.
    scale = stored_scale(high * factor - low * factor, top * factor, options)
    zero = np.clip(np.rint(-low / scale), 0, top)
    return (np.clip(np.rint(tiles / scale) + zero, 0, top) - zero) * scale


def microscaled(tiles: Array, fmt: str) -> Array:
    exponent = np.frexp(amax(tiles))[1] - np.frexp(largest(fmt))[1]
    scale = np.ldexp(F32(1), np.clip(exponent, -127, 127))
    return round_to(fmt, tiles / scale) * scale


def nvfp4(tiles: Array) -> Array:
    outer = stored_scale(np.abs(tiles).max(), F32(448 * 6), [])
    inner = round_to("e4m3", np.maximum(amax(tiles) / (F32(6) * outer), F32(2**-9)))
    scale = np.where(amax(tiles) == 0, F32(1), inner) * outer
    return round_to("e2m1", tiles / np.where(scale == 0, F32(1), scale)) * scale


def nf4(tiles: Array) -> Array:
    """The nearest table entry; a tie goes to the lower one."""
    scaled = tiles * (F32(1) / np.maximum(amax(tiles), F32(1e-38)))
    return NF4[np.searchsorted((NF4[:-1] + NF4[1:]) / F32(2), scaled)] * amax(tiles)


def ggml(x: Array, name: str) -> Array:
    import gguf

    kind = gguf.GGMLQuantizationType[name.upper()]
    padded = np.pad(x, ((0, 0), (0, -x.shape[1] % 32)))
    return gguf.quants.dequantize(gguf.quants.quantize(padded, kind), kind)[:, : x.shape[1]]


def round_trip(x: Array, scheme: str) -> Array:
    """The finite F32 matrix `x`, quantized by `scheme` and decoded again."""
    scheme = ALIASES.get(scheme, scheme)
    if scheme in ("q8_0", "q4_0"):
        return ggml(x, scheme)
    if scheme == "nvfp4":
        return per_tile(x, (1, 16), nvfp4)
    if scheme == "nf4":
        return per_tile(x.reshape(1, -1), (1, 64), nf4).reshape(x.shape)
    if scheme in ("mxfp8", "mxfp4"):
        element = "e4m3" if scheme == "mxfp8" else "e2m1"
        return per_tile(x, (1, 32), lambda tiles: microscaled(tiles, element))
    fmt, granularity, *options = scheme.split(":")
    if "search" in options:
        raise ValueError("`search` is not covered")
    if granularity == "unscaled":
        return round_to(fmt, x)
    rule = asymmetric if "asym" in options else symmetric
    return per_tile(x, tile_shape(granularity, *x.shape), lambda tiles: rule(tiles, fmt, options))


def metrics(original: Array, decoded: Array) -> dict[str, float | int | None]:
    finite = np.isfinite(original) & np.isfinite(decoded)
    x, y = original[finite].astype(np.float64), decoded[finite].astype(np.float64)
    signal, noise, norms = x @ x, (y - x) @ (y - x), np.sqrt((x @ x) * (y @ y))
    return {
        "mse": noise / x.size if x.size else None,
        "sqnr_db": 10 * np.log10(signal / noise) if signal and noise else None,
        "max_abs_error": np.abs(y - x).max(initial=0),
        "cosine": x @ y / norms if norms else None,
        "flushed": int(((x != 0) & (y == 0)).sum()),
        "nonfinite_decoded": int((np.isfinite(original) & ~finite).sum()),
    }


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def analyze(name: str, tensor: Array, scheme: str) -> dict[str, float | int | None]:
    x = tensor.astype(F32)
    clean = np.where(np.isfinite(x), x, F32(0))
    is_stack = x.ndim == 3 and ("experts" in name or "_exps" in name)
    matrices = clean if is_stack else clean.reshape(1, x.shape[0], -1)
    return metrics(x, np.stack([round_trip(m, scheme) for m in matrices]).reshape(x.shape))


def float_tensors(path: Path) -> Iterator[tuple[str, Array]]:
    for name, entry in sorted(safetensors.deserialize(path.read_bytes())):
        if name.endswith(("_scale", "_scale_inv", ".scales")):
            raise ValueError(f"{path} is quantized: use its expected.safetensors")
        if entry["dtype"] in STORED_DTYPES:
            values = np.frombuffer(entry["data"], STORED_DTYPES[entry["dtype"]])
            yield name, values.reshape(entry["shape"])


def analyze_file(path: Path, schemes: list[str]) -> dict[str, dict[str, dict]]:
    return {
        name: {scheme: analyze(name, tensor, scheme) for scheme in schemes}
        for name, tensor in float_tensors(path)
        if tensor.ndim >= 2 and tensor.size
    }


if __name__ == "__main__":
    json.dump(analyze_file(Path(sys.argv[1]), sys.argv[2].split(",")), sys.stdout, indent=1)
