"""Every family of schemes, on each SIMD target, against the oracle on tensors made to be awkward."""

import ml_dtypes
import numpy as np
import pytest

from expectations import PRESETS, assert_none, check_scheme, check_values
from support.command_line import analyze, simd_targets
from support.tensor_files import DTYPES, save

FORMATS = ["e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e2m1", *(f"int{bits}" for bits in range(2, 9))]
GRANULARITIES = [
    *["tensor", "channel", "group1", "group7", "group16", "group32", "group100", "group128", "group4096"],
    *["block1x1", "block3x5", "block16x16", "block64x1", "block128x128", "block300x24"],
]
SCALE_OPTIONS = ["", ":pow2", ":scale=bf16", ":scale=f16", ":pow2:scale=bf16", ":pow2:scale=f16"]
RULES = ["e4m3:group32", "e2m1:channel", "int4:group32", "int4:group32:asym", "int8:block8x8:full"]
SCHEMES = sorted(
    {
        *PRESETS,
        *(f"{fmt}:{granularity}" for fmt in FORMATS for granularity in ("unscaled", "group64")),
        *(f"int{bits}:channel:{rule}" for bits in (2, 3, 8) for rule in ("asym", "full")),
        *(rule.format(tile) for rule in ("e4m3:{}", "int4:{}:asym") for tile in GRANULARITIES),
        *(rule + option for rule in RULES for option in SCALE_OPTIONS),
    }
)
# One of each way in which tiles can lie across panels.
LARGE_SCHEMES = [
    *["fp8", "mxfp4", "nvfp4", "nf4", "q4_0", "e5m2:tensor", "int8:channel"],
    *["int4:group100:asym", "int4:block600x7000:full"],
]


def scattered(values, random, specials, share):
    return np.where(random.random(values.shape) < share, random.choice(specials, values.shape), values)


def small_tensors(dtype):
    random = np.random.default_rng(1)
    normal, limits = random.standard_normal, ml_dtypes.finfo(np.float32 if dtype == np.float64 else dtype)
    largest, least = float(limits.max), float(limits.smallest_subnormal)
    nonfinite = [np.nan, np.inf, -np.inf]
    return {
        "aligned": normal((128, 256)) * 0.02,
        "ragged": normal((131, 259)) * 0.02,
        "heavy_tails": random.standard_t(1.5, (37, 301)),
        "one_element": np.array([[-0.3]]),
        "tiny": normal((2, 3)),
        "one_column": normal((301, 1)),
        "one_row": normal((1, 1003)),
        "convolution": normal((9, 5, 3, 3)),
        "three_dimensions": normal((4, 6, 35)),
        "mlp.experts.weight": normal((3, 33, 70)) * np.array([1e-3, 1, 50]).reshape(3, 1, 1),
        "ffn_up_exps.weight": normal((2, 5, 13)) * np.array([0, 1]).reshape(2, 1, 1),
        "zeros": np.zeros((5, 131)),
        "negative_zeros": -np.zeros((3, 40)),
        "sparse": scattered(normal((40, 200)), random, [0], 0.98),
        "constant": np.full((3, 65), 0.7),
        "positive": random.random((5, 70)) + 1,
        "negative": -random.random((5, 70)) - 1,
        # Halves, under maxima of either sign, so that rounding and the choice of a scale both meet ties.
        "ties": random.integers(-14, 15, (16, 128)) / 2,
        "int8_ties": np.tile([127, 0.5, 1.5, -2.5, 63.5, -126.5, -127, 3.5], (2, 8)),
        "huge": random.uniform(-1, 1, (6, 77)) * largest,
        "largest": random.choice([largest, -largest, 1], (4, 70)),
        "subnormal": random.integers(-100, 101, (6, 77)) * least,
        "least": random.choice([least, -least, 0], (4, 70)),
        "squares_vanish": normal((6, 77)) * np.sqrt(least) / 64,
        "squares_overflow": normal((6, 77)) * np.sqrt(largest) * 8,
        "every_magnitude": normal((24, 99))
        * np.exp2(random.uniform(np.log2(least), np.log2(largest), (24, 99))),
        "magnitude_by_row": normal((40, 64)) * np.geomspace(least, largest / 8, 40).reshape(-1, 1),
        "some_nonfinite": scattered(normal((33, 150)), random, nonfinite, 0.02),
        "most_nonfinite": scattered(normal((9, 150)), random, nonfinite, 0.97),
        "all_nan": np.full((3, 35), np.nan),
        "beyond_f32": scattered(normal((3, 50)), random, [1e300, -1e39, 1e-300], 0.2),
    }


def large_tensors(_):
    """Each is more than one panel holds."""
    random = np.random.default_rng(2)
    wide, broad = random.standard_normal((2, 2**22 + 37)), random.standard_normal((701, 7003))
    wide[0, -1], wide[1, 5], wide[1, 2**21] = 90, -40, np.nan
    broad[-1, -1], broad[300, 9] = -70, np.inf
    return {"wide": wide, "broad": broad, "tall": random.standard_normal((400_003, 3))}


def stored(values, dtype):
    """F64 beyond F32's normal range is refused unless F32 holds it exactly, so such values are rounded."""
    if dtype == np.float64:
        rounded = values.astype(np.float32)
        is_normal = np.isfinite(rounded) & (np.abs(rounded) >= np.finfo(np.float32).smallest_normal)
        values = np.where(is_normal, values, rounded)
    return values.astype(dtype)


def analysed(folder, make, dtype, schemes):
    with np.errstate(over="ignore"):
        tensors = {name: stored(values, DTYPES[dtype]) for name, values in make(DTYPES[dtype]).items()}
    path = save(folder / "model.safetensors", tensors)
    return [analyze(path, schemes, "--simd", target) for target in simd_targets()], tensors, path


@pytest.fixture(scope="module", params=["BF16", "F16", "F32", "F64"])
def small(request, tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("small"), small_tensors, request.param, SCHEMES)


@pytest.fixture(scope="module", params=["BF16", "F32"])
def large(request, tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("large"), large_tensors, request.param, LARGE_SCHEMES)


def test_each_target_is_really_used(small):
    backends = [document["backend"] for document in small[0]]
    assert backends == [f"cpu/{target}" for target in simd_targets()]
    assert "cpu/scalar" in backends


def test_values_of_small_tensors(small):
    assert_none(check_values(*small[:2]))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_small_tensors(small, scheme):
    assert_none(check_scheme(*small[:2], scheme))


@pytest.mark.parametrize("scheme", ["int8:channel:asym", "int4:group32:asym", "int4:tensor:asym:search"])
def test_asym_keeps_its_sqnr_where_the_span_overflows(tmp_path, scheme):
    """A power of two changes no code, so the same values at an ordinary size give the right figure."""
    values = np.random.default_rng(3).uniform(-1.2, 1.2, (16, 256)).astype(np.float32)
    path = save(tmp_path / "model.safetensors", {"huge": values * np.float32(2.0**127), "ordinary": values})
    for target in simd_targets():
        huge, ordinary = (
            entry["results"][0] for entry in analyze(path, [scheme], "--simd", target)["tensors"]
        )
        assert huge["nonfinite_decoded"] == 0
        assert huge["sqnr_db"] == pytest.approx(ordinary["sqnr_db"], abs=1e-3)


def test_values_of_large_tensors(large):
    assert_none(check_values(*large[:2]))


@pytest.mark.parametrize("scheme", LARGE_SCHEMES)
def test_large_tensors(large, scheme):
    assert_none(check_scheme(*large[:2], scheme))


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_threads_change_nothing(small, threads):
    documents, _, path = small
    assert analyze(path, SCHEMES, "--simd", simd_targets()[0], "--threads", threads) == documents[0]


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_threads_change_nothing_across_panels(large, threads):
    documents, _, path = large
    assert analyze(path, LARGE_SCHEMES, "--simd", simd_targets()[0], "--threads", threads) == documents[0]
