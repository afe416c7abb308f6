"""Whole processes on 2^27 weights in each packed layout: only decoding to BF16, `dequantize` to a RAM disk,
and `analyze --scheme fp8`."""

import shutil
import statistics
import tempfile
from pathlib import Path

from bench.harness import RAM_DISK, write_only
from bench.packed_files import LAYOUTS, MATRICES, WEIGHTS
from support.command_line import BINARY

DRIVER = BINARY.parents[1] / "tests" / "decode_driver"


def rate(seconds):
    return WEIGHTS / 1e9 / statistics.median(seconds)


def measure(bench, write):
    """G weights a second of each of the three processes, and the peak MiB of any."""
    decoding, writing, analyzing = jobs = [], [], []
    with tempfile.TemporaryDirectory(prefix="quantloupe-bench-", dir=RAM_DISK) as scratch:
        model, output = Path(scratch, "model"), Path(scratch, "plain")
        model.mkdir()
        write(model)
        for _ in range(min(bench.runs, 3)):
            decoding.append(bench.process(DRIVER, model))
            assert decoding[-1].document["bytes"] == 2 * WEIGHTS
            writing.append(bench.quantloupe("dequantize", model, "--output", output, "--device", "cpu"))
            assert (output / "model.safetensors").stat().st_size > 2 * WEIGHTS
            shutil.rmtree(output)
            analyzing.append(bench.quantloupe("analyze", model, "--scheme", "fp8", "--device", "cpu"))
            assert len(analyzing[-1].document["tensors"]) == len(MATRICES)
    peak = max(sample.peak_mib for samples in jobs for sample in samples)
    return *(rate(sample.seconds for sample in samples) for samples in jobs), peak


def run(bench):
    print(f"  {'G weights a second, of at most 3 runs':40}    decode  dequantize   analyze  peak MiB")
    rows = []
    for name, write in LAYOUTS.items():
        rows.append(measure(bench, write))
        print("  {:40}{:10.2f}{:12.2f}{:10.2f}{:10.0f}".format(name, *rows[-1]), flush=True)
    floor = rate(write_only(2 * WEIGHTS) for _ in range(bench.runs))
    print(f"  {'only writing the output':50}{floor:12.2f}")
    decoding, writing, analyzing, peaks = zip(*rows, strict=True)
    bench.figure("G weights a second, slowest decode", min(decoding), at_least=1)
    bench.figure("G weights a second, slowest dequantize", min(writing))
    bench.figure("G weights a second, slowest analyze", min(analyzing))
    bench.figure("peak MiB", max(peaks), at_most=256)
