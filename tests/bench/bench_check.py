"""`check` of block FP8 and of BF16 beside only reading the file, and of 40,000 tensors with one fault."""

import json
import os
import subprocess
import time

import numpy as np

from bench.harness import Sample, read_only
from support.command_line import BINARY
from support.tensor_files import DTYPES, save

FP8_CONFIG = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
SCREEN_LINES = 40


def block_fp8(folder, modules, codes):
    scales = np.full([-(-side // 128) for side in codes.shape], 2e-4, np.float32)
    parts = {"weight": codes, "weight_scale_inv": scales}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(FP8_CONFIG))
    path = save(
        folder / "model.safetensors",
        {f"{module}.{leaf}": array for module in modules for leaf, array in parts.items()},
    )
    with path.open("rb") as file:
        os.fsync(file.fileno())  # So that nothing is timed against the write-back.
    return path


def beside_reading(bench, name, path, checkpoint, **target):
    reading, ours = bench.race(
        {
            f"{name}: only reading the file": lambda: read_only(path),
            f"{name}: check, the whole process": lambda: bench.quantloupe("check", checkpoint),
        }
    )
    assert not ours.document["findings"], ours.document["findings"]
    bench.figure("times as long as only reading", ours.seconds / reading.seconds, **target)
    bench.figure("peak MiB", ours.peak_mib, at_most=256)


def run(bench):
    codes = (bench.matrices[0].astype(np.float32) * 3500).clip(-448, 448).astype(DTYPES["F8_E4M3"])
    path = block_fp8(bench.scratch / "check-fp8", [f"layers.{i}.mlp.up_proj" for i in range(32)], codes)
    beside_reading(bench, "1 GiB of FP8", path, path.parent, at_most=2)
    path.unlink()
    beside_reading(bench, "512 MiB of BF16", bench.weights(), bench.weights())

    faulty = codes[:32, :32].copy()
    faulty[3, 5] = np.nan
    experts = [f"layers.{i // 500}.mlp.experts.{i % 500}.down_proj" for i in range(40_000)]
    folder = block_fp8(bench.scratch / "check-many", experts, faulty).parent

    def check_many():
        start = time.perf_counter()
        result = subprocess.run([BINARY, "check", folder], capture_output=True, text=True, check=False)
        assert result.returncode == 1, result.stderr
        assert "40,000" in result.stdout, result.stdout
        return Sample(time.perf_counter() - start, document={"lines": len(result.stdout.splitlines())})

    (many,) = bench.race({"40,000 tensors with a NaN code each": check_many})
    bench.figure("lines of output", many.document["lines"], at_most=SCREEN_LINES)
