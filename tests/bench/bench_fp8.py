"""`analyze --scheme fp8` on 512 MiB of BF16, beside PyTorch and beside only reading the file."""

import math
import sys
from pathlib import Path

from bench.harness import Sample, read_only


def run(bench):
    path, larger = bench.weights(), bench.weights(times=10)

    def torch_baseline():
        """By its own clock, which leaves out Python's start, the imports and a warm-up pass."""
        sample = bench.process(sys.executable, Path(__file__).with_name("torch_baseline.py"), path)
        return Sample(sample.document["seconds"], sample.peak_mib, sample.document)

    torch, reading, ours, ours_larger = bench.race(
        {
            "torch_baseline.py, without its start-up": torch_baseline,
            "only reading the file": lambda: read_only(path),
            "quantloupe, the whole process": lambda: bench.quantloupe("analyze", path, "--scheme", "fp8"),
            "quantloupe, ten times the bytes": lambda: bench.quantloupe("analyze", larger, "--scheme", "fp8"),
        }
    )
    answers = ours.document["totals"][0]["sqnr_db"], torch.document["sqnr_db"]
    assert math.isclose(*answers, rel_tol=1e-5), f"The two disagree on the SQNR: {answers}"

    print(f"  backend {ours.document['backend']}; both find {answers[0]:.3f} dB")
    bench.figure("times as fast as PyTorch", torch.seconds / ours.seconds, at_least=30)
    bench.figure("times as long as only reading", ours.seconds / reading.seconds, at_most=3)
    bench.figure("times as long for ten times the bytes", ours_larger.seconds / ours.seconds, at_most=12)
    bench.figure("peak MiB", ours.peak_mib, at_most=256)
    bench.figure("peak MiB for ten times the bytes", ours_larger.peak_mib, at_most=256)
