"""`compare` of 512 MiB of BF16 with its block FP8, beside `analyze --scheme fp8` of the BF16."""

import json
import math
import os

import numpy as np

from support.tensor_files import DTYPES, save

BLOCK = 128


def write_block_fp8(matrices, folder):
    tensors = {}
    for index, matrix in enumerate(matrices):
        tiles = matrix.astype(np.float32).reshape(matrix.shape[0] // BLOCK, BLOCK, -1, BLOCK)
        scales = np.abs(tiles).max(axis=(1, 3), keepdims=True) / np.float32(448)
        tensors[f"layers.{index}.weight"] = (tiles / scales).astype(DTYPES["F8_E4M3"]).reshape(matrix.shape)
        tensors[f"layers.{index}.weight_scale_inv"] = scales.squeeze((1, 3))
    folder.mkdir()
    settings = {"quant_method": "fp8", "weight_block_size": [BLOCK, BLOCK]}
    (folder / "config.json").write_text(json.dumps({"quantization_config": settings}))
    with save(folder / "model.safetensors", tensors).open("rb") as file:
        os.fsync(file.fileno())
    return folder


def run(bench):
    original = bench.weights()
    copy = write_block_fp8(bench.matrices, bench.scratch / "compared-fp8")
    analyzing, comparing = bench.race(
        {
            "analyze --scheme fp8": lambda: bench.quantloupe(
                "analyze", original, "--scheme", "fp8", "--device", "cpu"
            ),
            "compare": lambda: bench.quantloupe("compare", original, copy),
        }
    )
    answers = [sample.document["totals"][0]["sqnr_db"] for sample in (analyzing, comparing)]
    assert math.isclose(*answers, rel_tol=1e-5), f"The two disagree on the SQNR: {answers}"
    assert not [finding for finding in comparing.document["findings"] if finding["tensor"]]

    bench.figure("times as long as analyze", comparing.seconds / analyzing.seconds, at_most=2)
    bench.figure("peak MiB", comparing.peak_mib, at_most=256)
