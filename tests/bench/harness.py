"""Input files, timing and targets, for every benchmark."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from support.command_line import BINARY
from support.tensor_files import DTYPES, save

MIB = 2**20
RAM_DISK = "/dev/shm"
# Quick jobs run more often than asked, since one busy moment would cover all their runs.
SHORTEST_RACE_SECONDS = 5


@dataclass
class Sample:
    seconds: float
    peak_mib: float | None = None
    document: dict | None = None


def read_only(path):
    """The floor under any analysis: positional reads of 1 MiB into reused buffers, on every core."""
    size, threads = path.stat().st_size, len(os.sched_getaffinity(0))

    def read_share(first):
        buffers = [bytearray(MIB)]
        for offset in range(first * MIB, size, threads * MIB):
            os.preadv(file.fileno(), buffers, offset)

    start = time.perf_counter()
    with path.open("rb") as file, ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_share, range(threads)))
    return Sample(time.perf_counter() - start)


def write_only(size):
    """In seconds, the floor under writing to a RAM disk, where one thread at a time writes to a file."""
    piece = bytes(MIB // 2)
    with tempfile.TemporaryFile(dir=RAM_DISK, buffering=0) as file:
        start = time.perf_counter()
        for _ in range(size // len(piece)):
            file.write(piece)
        return time.perf_counter() - start


class Bench:
    def __init__(self, scratch, runs, baseline=None):
        """`baseline` is the build folder of another version."""
        self.scratch, self.runs, self.baseline, self.missed = scratch, runs, baseline, False

    @cached_property
    def matrices(self):
        random = np.random.default_rng(0)
        return [
            (random.standard_normal((8192, 4096), np.float32) * 0.02).astype(DTYPES["BF16"]) for _ in range(8)
        ]

    def weights(self, times=1):
        """Eight BF16 matrices of 8192x4096 (512 MiB), `times` over, on disk and in the page cache."""
        path = self.scratch / f"weights-{times}.safetensors"
        if not path.exists():
            save(path, {f"layers.{i}.weight": matrix for i, matrix in enumerate(self.matrices * times)})
            with path.open("rb") as file:
                os.fsync(file.fileno())  # So that nothing is timed against the write-back.
        return path

    def process(self, *command, prints_json=True):
        """Times a whole process. One that prints no JSON is silenced."""
        # A child's peak starts from its parent's size, so a small parent, GNU time, has to measure it.
        # The output goes to a file, as reading a pipe would compete with the process for a core.
        with (
            tempfile.NamedTemporaryFile(dir=RAM_DISK) as peak,
            tempfile.TemporaryFile(dir=RAM_DISK) as output,
        ):
            start = time.perf_counter()
            subprocess.run(
                ["time", "--format=%M", "--output", peak.name, *command],
                stdout=output,
                stderr=None if prints_json else output,
                check=True,
            )
            seconds = time.perf_counter() - start
            output.seek(0)
            return Sample(seconds, int(peak.read()) / 1024, json.load(output) if prints_json else None)

    def quantloupe(self, *arguments):
        return self.process(BINARY, *arguments, "--json")

    def job(self, *arguments):
        """The same, for race()."""
        return partial(self.quantloupe, *arguments)

    def race(self, jobs):
        """Runs the named jobs in turns, so that a busy moment costs them all, and returns their medians."""
        rounds, start = [], time.perf_counter()
        while len(rounds) < self.runs or time.perf_counter() - start < SHORTEST_RACE_SECONDS:
            rounds.append([job() for job in jobs.values()])
        medians = []
        for name, samples in zip(jobs, zip(*rounds, strict=True), strict=True):
            times = [sample.seconds for sample in samples]
            peak = samples[0].peak_mib and max(sample.peak_mib for sample in samples)
            medians.append(Sample(statistics.median(times), peak, samples[0].document))
            spread = f"({min(times):.3f} to {max(times):.3f})"
            print(
                f"  {name:48}{medians[-1].seconds:9.3f} s  {spread}" + (f"  {peak:.0f} MiB" if peak else "")
            )
        return medians

    def figure(self, name, value, *, at_least=None, at_most=None):
        verdict = ""
        if at_least is not None or at_most is not None:
            met = value >= at_least if at_most is None else value <= at_most
            target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
            verdict = f"    {target}: {'met' if met else 'MISSED'}"
            self.missed |= not met
        print(f"  {name:48}{value:9.2f}{verdict}", flush=True)
