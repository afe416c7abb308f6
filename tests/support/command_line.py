"""Runs the built command line, or the one that QUANTLOUPE_BINARY names."""

import json
import os
import subprocess
from pathlib import Path

BINARY = Path(os.environ.get("QUANTLOUPE_BINARY", Path(__file__).parents[2] / "build/bin/quantloupe"))


def quantloupe(*arguments):
    """The JSON document of a command that must succeed."""
    run = subprocess.run(
        [BINARY, *map(str, arguments), "--json"], capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, f"quantloupe {arguments} exited with {run.returncode}: {run.stderr}"
    return json.loads(run.stdout)


def analyze(checkpoint, schemes, *options):
    return quantloupe("analyze", checkpoint, "--scheme", ",".join(schemes), *options)


def simd_targets():
    return quantloupe("hardware")["simd_targets"]
