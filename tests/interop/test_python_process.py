"""The Python package shares a process: with threads, signals, forks and other libraries."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support import command_line
from support.hub import StandInHub
from support.python_package import PACKAGE_FOLDER, import_package
from support.tensor_files import save

quantloupe = import_package()
ROOT = Path(__file__).parents[2]
SHORT_TEXT = ["--tokens", 32, "--context", 16]


def start_python(*arguments, environment=os.environ, folder=None):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env={**environment, "PYTHONPATH": str(PACKAGE_FOLDER)},
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outputs_of(process):
    try:
        return process.communicate(timeout=120)
    finally:
        process.kill()


def printed_by(code, **settings):
    process = start_python("-c", textwrap.dedent(code), **settings)
    output, errors = outputs_of(process)
    assert process.returncode == 0, errors
    return output


def test_the_library_shows_only_its_own_functions():
    library = PACKAGE_FOLDER / "quantloupe/libengine.so"
    listing = subprocess.run(["nm", "-D", "--defined-only", "-j", library], capture_output=True, text=True)
    assert sorted(listing.stdout.split()) == sorted(quantloupe._engine._SIGNATURES)


def test_it_works_after_torch_and_h5py(tmp_path):
    code = """
        import json, h5py, torch
        weight = torch.randn(256, 256) @ torch.randn(256, 256)
        with h5py.File("weights.h5", "w") as file:
            file.create_dataset("w", data=weight.numpy(), compression="gzip")
        still_open = h5py.File("weights.h5")

        import quantloupe
        assert (quantloupe.open("weights.h5").read("w") == still_open["w"][()]).all()
        quantloupe.analyze(weight).save("saved.h5")
        assert len(h5py.File("saved.h5")) > 0
        print(json.dumps(quantloupe.evaluate("demo", scheme="fp8", tokens=32, context=16).to_dict()))
        assert (weight @ weight).isfinite().all()
    """
    expected = command_line.quantloupe("evaluate", "demo", "--scheme", "fp8", *SHORT_TEXT)
    assert json.loads(printed_by(code, folder=tmp_path)) == expected


def test_it_needs_only_numpy_and_works_after_a_fork():
    code = """
        import multiprocessing, sys, quantloupe
        def totals(_):
            return quantloupe.analyze("demo", include="*.0.*", threads=2)["totals"]
        expected = totals(0)
        quantloupe.analyze("demo", include="*.0.*")._repr_html_()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(totals, range(2)) == [expected] * 2
        print(*{"pandas", "ml_dtypes", "torch"} & set(sys.modules))
    """
    assert printed_by(code).strip() == ""


def test_threads_share_a_model():
    model = quantloupe.open("demo")
    schemes = ["fp8", "nf4", "q4_0", "int8:channel"]

    def totals(scheme):
        return quantloupe.analyze(model, scheme=scheme, include="*.0.*")["totals"]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(totals, schemes)) == list(map(totals, schemes))


def test_progress_comes_on_the_callers_thread_and_reaches_its_total():
    seen = []
    quantloupe.analyze("demo", progress=lambda now: seen.append((threading.current_thread(), now)))
    assert {thread for thread, _ in seen} == {threading.current_thread()}
    assert seen[-1][1].stage == "working" and seen[-1][1].done == seen[-1][1].total > 0


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "model").mkdir()
    values = np.arange(4 << 20, dtype=np.float32).reshape(4096, 1024)
    save(tmp_path / "model/model.safetensors", {"a.weight": values, "b.weight": -values})
    with StandInHub(tmp_path / "home") as stand_in:
        stand_in.publish("owner/model", tmp_path / "model")
        yield stand_in


def test_rows_from_the_hub_fetch_little(hub):
    code = """
        import quantloupe
        print(quantloupe.open("hf://owner/model").read("b.weight", slice(2048, 2050))[1, 5])
    """
    assert float(printed_by(code, environment=hub.environment())) == -(2049 * 1024 + 5)
    assert hub.sent_bytes() < 2 << 20


@pytest.mark.parametrize(
    "arguments",
    [
        ("-c", "import quantloupe; quantloupe.dequantize('hf://owner/model', 'out')"),
        ("-m", "quantloupe", "dequantize", "hf://owner/model", "-o", "out"),
    ],
)
def test_ctrl_c_stops_a_job_that_would_never_end(hub, tmp_path, arguments):
    waiting, released = threading.Event(), threading.Event()

    def hold_back_the_weights(handler):
        if handler.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            return False
        waiting.set()
        return released.wait()

    hub.interfere = hold_back_the_weights
    environment = hub.environment(HF_HUB_DOWNLOAD_TIMEOUT=1000)
    process = start_python(*arguments, environment=environment, folder=tmp_path)
    try:
        assert waiting.wait(60)
        process.send_signal(signal.SIGINT)
        errors = outputs_of(process)[1]
    finally:
        released.set()
        process.kill()
    assert process.returncode == -signal.SIGINT
    assert ("KeyboardInterrupt" if arguments[0] == "-c" else "Interrupted") in errors
    assert not (tmp_path / "out").exists()


def test_an_exception_in_progress_stops_the_job(tmp_path):
    def give_up(_):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        quantloupe.calibrate(
            "demo", tmp_path / "out.safetensors", tokens=1 << 20, threads=1, progress=give_up
        )
    assert not list(tmp_path.iterdir())


def test_the_package_is_the_command_line_too():
    process = start_python("-m", "quantloupe", "inspect", "demo", "--json")
    assert json.loads(outputs_of(process)[0]) == command_line.quantloupe("inspect", "demo")
    process = start_python("-m", "quantloupe", "inspect", "absent.gguf")
    assert "absent.gguf" in outputs_of(process)[1] and process.returncode == 3


def test_a_failed_build_names_the_packages_that_the_scripts_install():
    script = 'source "$0" && echo "${cli_packages[@]}"'
    listed = subprocess.check_output(["bash", "-c", script, ROOT / "installer/common.sh"], text=True)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["scikit-build"]
    named = settings["messages"]["after-failure"].partition("apt install")[2].replace("\\", "")
    # pip brings CMake and Ninja itself.
    assert set(named.split()) == set(listed.split()) - {"ccache", "cmake", "ninja-build"}
