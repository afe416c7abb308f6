"""`installer/cross.sh PLATFORM test` runs these, and names the program for that platform."""

import json
import os
import shlex
import signal
import subprocess

import pytest
from huggingface_hub import snapshot_download

# A shell starts background jobs with Ctrl+C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Foreign:
    """The program that was built for another platform, under its emulator."""

    def __init__(self, command):
        self.command = shlex.split(command)
        self.is_windows = self.command[-1].endswith(".exe")

    def words(self, *arguments):
        return [*self.command, *map(str, arguments)]

    def run(self, *arguments, cwd=None, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return subprocess.run(
            self.words(*arguments),
            cwd=cwd,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            timeout=3600,
        )

    def json(self, *arguments, **settings):
        """The document of a command that must succeed."""
        run = self.run(*arguments, "--json", **settings)
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)


@pytest.fixture(scope="session")
def foreign():
    if "QUANTLOUPE_CROSS_COMMAND" not in os.environ:
        pytest.skip("installer/cross.sh runs this.")
    return Foreign(os.environ["QUANTLOUPE_CROSS_COMMAND"])


@pytest.fixture(scope="session")
def windows(foreign):
    if not foreign.is_windows:
        pytest.skip("This is about Windows.")
    return foreign


@pytest.fixture(scope="session")
def smol():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return snapshot_download(name, allow_patterns=["model.safetensors", "*.json"])
