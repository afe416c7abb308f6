"""`search` against brute force in NumPy, with costs in double."""

import ml_dtypes
import numpy as np
import pytest

import oracle
from support.command_line import analyze, simd_targets
from support.tensor_files import save

F32 = np.float32
# How many candidates are larger, their step, the first fall, its growth, and the skew.
LADDERS = {
    "int2": (0, 0, 0.05, 1.06, 0),
    "int3": (3, 0.04, 0.04, 1.07, 0),
    "int4": (5, 0.035, 0.025, 1.1, 0),
    "int8": (18, 0.004, 0.004, 1.6, 0),
    "int3:asym": (3, 0.06, 0.04, 1.07, 0.15),
    "int4:asym": (3, 0.045, 0.025, 1.09, 0.04),
    "e2m1": (16, 0.04, 0.02, 1.15, 0),
    "e4m3": (28, 0.034, 0.03, 3, 0),
}
SCHEMES = [
    *["int4:group32", "int4:group100:asym:scale=f16", "int3:channel:asym", "int2:block16x16:full"],
    *["int8:group32:scale=bf16", "int3:group64:pow2", "e2m1:group16", "e4m3:block128x128", "int4:tensor"],
]
# The plain scale's lead of 2^-16, and the rounding of sums.
TOLERANCE = 3e-5


def factors(fmt, options):
    larger, rise, fall, growth, skew = map(F32, LADDERS[fmt + ":asym" * ("asym" in options)])
    one = below = F32(1)
    yield one, one
    for index in range(1, 32):
        if index > larger:
            below, fall = below / (one + fall), min(fall * growth, F32(0.3))
        factor = below if index > larger else one + rise * F32(index)
        lean = (F32(0), skew, -skew)[index % 3]
        yield factor * (one + lean), factor * (one - lean)


def decoded(tiles, low, high, fmt, options):
    if "asym" in options:
        top = 2 * oracle.largest(fmt) + F32(1)
        scale = oracle.stored_scale(high - low, top, options)
        zero = np.clip(np.rint(-low / scale), 0, top)
        return np.clip(np.rint(tiles / scale), -zero, top - zero) * scale
    top, amax = oracle.largest(fmt), np.maximum(high, -low)
    if "full" in options:
        scale = oracle.stored_scale(amax, top + F32(0.5), options)
        return np.clip(np.rint(tiles / scale), -top - 1, top) * scale
    scale = oracle.stored_scale(amax, top, options)
    return oracle.round_to(fmt, tiles / scale) * scale


def least_cost(matrix, weights, scheme):
    fmt, granularity, *options = scheme.split(":")
    height, width = np.minimum(oracle.tile_shape(granularity, *matrix.shape), matrix.shape)

    def tiled(values):
        padded = np.pad(values, ((0, -values.shape[0] % height), (0, -values.shape[1] % width)))
        return padded.reshape(padded.shape[0] // height, height, -1, width)

    tiles, weights = tiled(np.nan_to_num(matrix.astype(F32))), tiled(weights)
    low, high = (end(tiles, axis=(1, 3), keepdims=True, initial=0) for end in (np.min, np.max))
    errors = (decoded(tiles, low * a, high * b, fmt, options) - tiles for a, b in factors(fmt, options))
    return np.min([(weights * error.astype(float) ** 2).sum(axis=(1, 3)) for error in errors], axis=0).sum()


@pytest.fixture(scope="module", params=["unweighted", "weighted"])
def searched(request, tmp_path_factory):
    random, folder = np.random.default_rng(1), tmp_path_factory.mktemp("search")
    tensors = {
        "ragged": (random.standard_normal((131, 259)) * 0.02).astype(ml_dtypes.bfloat16),
        "heavy_tails": random.standard_t(2, (37, 301)).astype(F32),
        "positive": (random.random((5, 70)) + 1).astype(np.float16),
        "squares_vanish": (random.standard_normal((6, 77)) * 1e-30).astype(F32),
        "with_nan": np.where(random.random((9, 150)) < 0.1, np.nan, random.random((9, 150))).astype(F32),
        "two_panels": (random.standard_t(4, (520, 515)) * np.linspace(3, 1, 520)[:, None]).astype(F32),
        **{f"one_tile_{i}": random.standard_normal((1, 16)).astype(F32) for i in range(30)},
    }
    decades = 2 if request.param == "weighted" else 0
    importance = {
        f"{name}.{key}": (10 ** random.uniform(-decades, decades, length)).astype(F32)
        for name, tensor in tensors.items()
        for key, length in zip(("out_sq", "in_sq"), tensor.shape, strict=True)
    }
    path = save(folder / "model.safetensors", tensors)
    options = ["--importance", save(folder / "importance.safetensors", importance)] if decades else []
    schemes = [scheme + option for scheme in SCHEMES for option in ("", ":search")]
    documents = [analyze(path, schemes, "--simd", target, *options) for target in simd_targets()]

    def costs(name, scheme):
        """What the engine lost on each target."""
        entries = [next(t for t in document["tensors"] if t["name"] == name) for document in documents]
        results = [next(r for r in entry["results"] if r["scheme"] == scheme) for entry in entries]
        count = np.isfinite(tensors[name].astype(F32)).sum()
        return np.array([r["weighted_error"] if decades else r["mse"] * count for r in results])

    return tensors, importance, costs


@pytest.mark.parametrize("scheme", SCHEMES)
def test_it_equals_brute_force(searched, scheme):
    tensors, importance, costs = searched
    for name, tensor in tensors.items():
        weights = np.outer(importance[f"{name}.out_sq"].astype(float), importance[f"{name}.in_sq"])
        expected = least_cost(tensor, weights, scheme)
        np.testing.assert_allclose(costs(name, f"{scheme}:search"), expected, rtol=TOLERANCE, err_msg=name)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_it_never_loses_to_the_plain_scale(searched, scheme):
    tensors, _, costs = searched
    for name in tensors:
        assert (costs(name, f"{scheme}:search") <= costs(name, scheme)).all(), name
    assert (costs("two_panels", f"{scheme}:search") < costs("two_panels", scheme)).all()
