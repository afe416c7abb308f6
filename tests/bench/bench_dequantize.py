"""`dequantize` of 2^27 weights in block FP8 to a RAM disk, beside `cp` of its output."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from bench.harness import RAM_DISK, Sample
from bench.packed_files import WEIGHTS, codes, layout, scales
from support.tensor_files import DTYPES


def block_fp8(n, k):
    finite = codes("U8", n, k) & 0xF7
    return {
        ".weight": finite.view(DTYPES["F8_E4M3"]),
        ".weight_scale_inv": scales("F32", n // 128, k // 128),
    }


def run(bench):
    with tempfile.TemporaryDirectory(prefix="quantloupe-bench-", dir=RAM_DISK) as scratch:
        model, output, copy = (Path(scratch, name) for name in ("model", "plain", "copy"))
        model.mkdir()
        layout(block_fp8, {"quant_method": "fp8", "weight_block_size": [128, 128]})(model)

        def dequantize():
            shutil.rmtree(output, ignore_errors=True)
            return bench.quantloupe("dequantize", model, "--output", output, "--device", "cpu")

        def copy_output():
            shutil.rmtree(copy, ignore_errors=True)
            start = time.perf_counter()
            subprocess.run(["cp", "-r", output, copy], check=True)
            return Sample(time.perf_counter() - start)

        ours, copying = bench.race({"quantloupe, the whole process": dequantize, "cp": copy_output})
    assert ours.document["bytes"] > 2 * WEIGHTS
    bench.figure("times as long as cp", ours.seconds / copying.seconds, at_most=1.5)
