"""Another platform gives what this machine's build gives."""

import json

import numpy as np
import pytest

from support.command_line import quantloupe
from support.folders import digests_under


def assert_same(found, expected, place="document"):
    """Counts and texts are equal, and other numbers within 1e-5."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key in expected.keys() - {"backend"}:
            assert_same(found[key], expected[key], f"{place}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-5, abs=0), place
    else:
        assert found == expected, place


def test_selftest_passes_on_vectors(foreign):
    run = foreign.run("selftest")
    assert run.returncode == 0, run.stdout + run.stderr
    targets = foreign.json("hardware")["simd_targets"]
    assert (targets == quantloupe("hardware")["simd_targets"]) if foreign.is_windows else ("neon" in targets)


def test_a_real_model_is_measured_alike(foreign, smol):
    words = "analyze", smol, "--scheme", "fp8,int4:group64:asym"
    assert_same(foreign.json(*words), quantloupe(*words))


def test_every_kind_of_scheme_is_measured_alike(foreign):
    schemes = "e5m2:tensor,int8:channel,int3:group32:search,mxfp4,nvfp4,nf4,q8_0,q4_0,q4_k,q6_k,iq4_xs"
    words = "analyze", "demo", "--scheme", schemes, "--include", "*.0.*"
    assert_same(foreign.json(*words), quantloupe(*words))


@pytest.mark.parametrize(
    ("scheme", "suffix"), [("int4:group64", ""), ("e4m3:channel", ""), ("q8_0", ".gguf")]
)
def test_a_real_model_is_written_alike(foreign, smol, tmp_path, scheme, suffix):
    theirs, ours = tmp_path / "theirs" / f"model{suffix}", tmp_path / "ours" / f"model{suffix}"
    foreign.json("quantize", smol, "--scheme", scheme, "-o", theirs)
    quantloupe("quantize", smol, "--scheme", scheme, "-o", ours)
    assert digests_under(theirs) == digests_under(ours)


def test_a_real_model_runs_alike(foreign, smol):
    tokens = 512 if foreign.is_windows else 16  # QEMU multiplies some hundred times slower.
    words = "evaluate", smol, "--scheme", "int8:channel", "--tokens", tokens, "--context", tokens
    found, expected = (document["results"][0] for document in (foreign.json(*words), quantloupe(*words)))
    assert found["kl"]["mean"] == pytest.approx(expected["kl"]["mean"], rel=0.01)


def test_saved_analyses_open_on_the_other_platform(foreign, tmp_path):
    for index, (saves, opens) in enumerate([(foreign.json, quantloupe), (quantloupe, foreign.json)]):
        saved = tmp_path / f"{index}.h5"
        direct = saves("analyze", "demo", "--scheme", "fp8,int4:group64", "--report", saved)
        assert_same(opens("report", saved), direct)


def test_a_tensor_past_four_gibibytes_is_read(foreign, tmp_path):
    gap, weight = 5 << 30, np.random.default_rng(0).standard_normal((64, 128), np.float32)
    header = {
        "gap": {"dtype": "U8", "shape": [gap], "data_offsets": [0, gap]},
        "a.weight": {"dtype": "F32", "shape": weight.shape, "data_offsets": [gap, gap + weight.nbytes]},
    }
    text = json.dumps(header).encode()
    with (tmp_path / "large.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.seek(gap, 1)
        file.write(weight.tobytes())
    [tensor] = foreign.json("analyze", file.name, "--scheme", "fp8")["tensors"]
    assert (tensor["values"]["min"], tensor["values"]["max"]) == (weight.min(), weight.max())
