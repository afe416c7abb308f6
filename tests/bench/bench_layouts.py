"""`dequantize` to BF16 on a RAM disk, and `analyze --scheme fp8`, on 2^27 weights in each packed layout."""

import shutil
import statistics
import tempfile
from pathlib import Path

from bench.packed_files import LAYOUTS, MATRICES, WEIGHTS


def measure(bench, write):
    """G weights a second of the whole `dequantize` and `analyze` processes, and the peak MiB of either."""
    with tempfile.TemporaryDirectory(prefix="quantloupe-bench-", dir="/dev/shm") as scratch:
        model, output = Path(scratch, "model"), Path(scratch, "plain")
        model.mkdir()
        write(model)
        writing, analyzing = [], []
        for _ in range(bench.runs):
            writing.append(bench.quantloupe("dequantize", model, "--output", output, "--device", "cpu"))
            assert (output / "model.safetensors").stat().st_size > 2 * WEIGHTS
            shutil.rmtree(output)
            analyzing.append(bench.quantloupe("analyze", model, "--scheme", "fp8", "--device", "cpu"))
            assert len(analyzing[-1].document["tensors"]) == len(MATRICES)
    rates = [WEIGHTS / 1e9 / statistics.median(run.seconds for run in runs) for runs in (writing, analyzing)]
    return *rates, max(run.peak_mib for run in writing + analyzing)


def run(bench):
    print(f"  {'G weights a second':40}{'dequantize':>12}{'analyze':>10}{'peak MiB':>10}")
    rows = []
    for name, write in LAYOUTS.items():
        rows.append(measure(bench, write))
        print("  {:40}{:12.2f}{:10.2f}{:10.0f}".format(name, *rows[-1]), flush=True)
    writing, analyzing, peaks = zip(*rows, strict=True)
    bench.figure("G weights a second, slowest dequantize", min(writing), at_least=1)
    bench.figure("G weights a second, slowest analyze", min(analyzing))
    bench.figure("peak MiB", max(peaks), at_most=256)
