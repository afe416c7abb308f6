"""The wheel, and a build from the repository, each work in a new virtual environment outside the checkout."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.command_line import BINARY, quantloupe
from support.hub import StandInHub

ROOT = Path(__file__).parents[2]
# What the wheel may take from the system.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|pthread|resolv|rt|gcc_s|stdc\+\+|z)\.so")

pytestmark = pytest.mark.skipif(
    not os.environ.get("QUANTLOUPE_TEST_INSTALLS"),
    reason="It compiles the engine again. Set QUANTLOUPE_TEST_INSTALLS=1 to run it.",
)


def printed_by(*command, **settings):
    run = subprocess.run(command, capture_output=True, text=True, **settings)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def new_environment(folder):
    printed_by(sys.executable, "-m", "venv", folder / "venv")
    return folder / "venv/bin"


def install_and_use(requirement, folder):
    programs = new_environment(folder)
    printed_by(programs / "pip", "install", requirement, cwd=folder)
    installed = json.loads(printed_by(programs / "pip", "list", "--format=json"))
    assert {package["name"] for package in installed} - {"pip", "setuptools"} == {"numpy", "quantloupe"}
    assert list(folder.glob("venv/lib/*/site-packages/quantloupe/py.typed"))

    model = folder / "model"
    quantloupe("dequantize", "demo", "-o", model)
    code = """
import json, quantloupe
quantloupe.quantize("model", "small", scheme="fp8")
quantloupe.analyze("hf://owner/model").save("saved.h5")
print(json.dumps(quantloupe.evaluate("model", "small", tokens=64, context=32).to_dict()))
"""
    with StandInHub(folder / "home") as hub:
        hub.publish("owner/model", model)
        outside = {"cwd": folder, "env": hub.environment()}
        evaluation = json.loads(printed_by(programs / "python", "-I", "-c", code, **outside))
        analysis = printed_by(programs / "quantloupe", "analyze", "hf://owner/model", "--json", **outside)
    assert evaluation == quantloupe("evaluate", model, folder / "small", "--tokens", 64, "--context", 32)
    assert json.loads(analysis)["tensors"] == quantloupe("analyze", model)["tensors"]
    assert json.loads(analysis)["tensors"] == quantloupe("report", folder / "saved.h5")["tensors"]


def test_the_wheel(tmp_path):
    environment = os.environ | {"QUANTLOUPE_BUILD": str(BINARY.parents[1])}
    wheel = printed_by(ROOT / "installer/package.sh", "--wheel", env=environment).strip()
    install_and_use(wheel, tmp_path)

    names = zipfile.ZipFile(wheel).namelist()
    assert not [name for name in names if "Qt" in name]
    assert {"SOURCES", "libzip4.txt", "libhwy-dev.txt"} <= {Path(name).name for name in names}
    (engine,) = tmp_path.glob("venv/lib/*/site-packages/quantloupe/libengine.so")
    for name, path in re.findall(r"(\S+) => (.*)", printed_by("ldd", engine)):
        assert "quantloupe.libs" in path or SYSTEM_LIBRARY.match(name), name


def test_a_build_from_the_repository(tmp_path):
    install_and_use(f"git+{ROOT.as_uri()}", tmp_path)


def test_a_build_without_a_library_names_the_packages(tmp_path):
    command = [new_environment(tmp_path) / "pip", "install", f"git+{ROOT.as_uri()}"]
    without_highway = "--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_hwy=ON"
    run = subprocess.run([*command, without_highway], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode != 0
    assert re.search(r"sudo apt install .*libhwy-dev", run.stdout + run.stderr, re.DOTALL)
