"""A saved analysis reads in h5py as docs/saved-analyses.md says, and `report` gives it back."""

import filecmp
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from support.command_line import BINARY, quantloupe


def run(*arguments):
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize(
    "words",
    [["analyze", "demo"], ["check", "demo-faulty"], ["compare", "demo", "demo-faulty"]],
)
def test_report_prints_what_the_run_did(words, tmp_path):
    direct = run(*words, "--json", "--report", tmp_path / "a.h5")
    again = run("report", tmp_path / "a.h5", "--json")
    assert direct.returncode in (0, 1)
    assert (again.returncode, again.stdout) == (direct.returncode, direct.stdout)


def test_h5py_reads_results_and_maps(tmp_path):
    weights = np.random.default_rng(0).standard_normal((1000, 64), np.float32)
    weights[601, 3] = 500
    save_file({"größe.weight": weights}, tmp_path / "m.safetensors")
    document = quantloupe(
        "analyze", tmp_path / "m.safetensors", "--scheme", "int8:channel", "--report", tmp_path / "a.h5"
    )
    result = document["tensors"][0]["results"][0]
    with h5py.File(tmp_path / "a.h5") as file:
        assert file.attrs["format_version"] == 1
        assert list(file["tensors/name"].asstr()[:]) == ["größe.weight"]
        assert file["results/sqnr_db"][0, 0] == file["totals/sqnr_db"][0] == result["sqnr_db"]
        assert list(file["results/histogram_counts"][0, 0]) == result["error_histogram"]["counts"]
        assert list(file["results/histogram_edges"][0, 0]) == result["error_histogram"]["edges"]
        assert list(file["maps/kind"].asstr()[:]) == ["scale", "sqnr_db"]
        assert list(file["maps/first_value"]) == [0, 250]
        largest = np.abs(weights).reshape(250, -1).max(axis=1)
        np.testing.assert_allclose(file["lists/map_values"][:250], largest / 127, rtol=1e-6)


def test_parts_merge_into_the_direct_run(tmp_path):
    words = ["analyze", "demo", "--min-sqnr", "25"]
    direct = run(*words, "--json", "--report", tmp_path / "direct.h5")
    parts = [tmp_path / f"{index}.h5" for index in range(3)]
    for index, path in enumerate(parts):
        run(*words, "--part", f"{index}/3", "--report", path)
    merged = run("report", parts[2], parts[0], parts[1], "--json", "--report", tmp_path / "merged.h5")
    assert (merged.returncode, merged.stdout) == (direct.returncode, direct.stdout)
    with h5py.File(tmp_path / "direct.h5") as one, h5py.File(tmp_path / "merged.h5") as other:
        np.testing.assert_array_equal(one["lists/map_values"][:], other["lists/map_values"][:])

    lacking = run("report", parts[0], parts[2], "--quiet")
    assert lacking.returncode == 1
    assert "part 1 of 3 is missing" in lacking.stderr
    assert "both are part 0/3" in run("report", parts[0], parts[0]).stderr
    assert "not a part" in run("report", parts[0], tmp_path / "direct.h5").stderr


@pytest.fixture(scope="module")
def model():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    for file in ("config.json", "model.safetensors"):
        hf_hub_download(name, file)
    return name


def run_on_three_ranks(*arguments):
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("Open MPI (Debian's openmpi-bin) is not installed")
    launcher = [
        "mpirun.openmpi",
        "--allow-run-as-root",
        "--host",
        "localhost:3",
        "--bind-to",
        "none",
        "-n",
        "3",
    ]
    subprocess.run(
        [*launcher, BINARY, *map(str, arguments), "--part", "auto", "--quiet"], check=True, timeout=600
    )


def test_mpirun_analyses_a_real_model_as_one_run_does(model, tmp_path):
    direct = quantloupe("analyze", model, "--report", tmp_path / "direct.h5")
    assert quantloupe("report", tmp_path / "direct.h5") == direct
    run_on_three_ranks("analyze", model, "--report", tmp_path / "loss.h5")
    parts = [tmp_path / f"loss-part{index}.h5" for index in range(3)]
    assert quantloupe("report", *parts, "--report", tmp_path / "merged.h5") == direct
    with h5py.File(tmp_path / "direct.h5") as one, h5py.File(tmp_path / "merged.h5") as other:
        np.testing.assert_array_equal(one["lists/map_values"][:], other["lists/map_values"][:])


def test_mpirun_writes_a_real_model_as_one_run_does(model, tmp_path):
    for words in (["quantize", model, "--scheme", "fp8"], ["dequantize", tmp_path / "quantize"]):
        direct, shared = tmp_path / words[0], tmp_path / f"{words[0]}-in-parts"
        quantloupe(*words, "--shard-size", "30MB", "-o", direct)
        run_on_three_ranks(*words, "--shard-size", "30MB", "-o", shared)
        names = sorted(path.name for path in direct.iterdir())
        assert sum(name.endswith(".safetensors") for name in names) > 3
        assert sorted(path.name for path in shared.iterdir()) == names
        assert filecmp.cmpfiles(direct, shared, names, shallow=False)[0] == names
