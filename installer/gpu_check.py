#!/usr/bin/env python3
"""Checks that quantloupe gives the CPU's answers on a GPU, safely and as fast as it should.

It needs the built command line and nothing else; PyTorch and compute-sanitizer are used where they are.
Exit status: 0 no step failed or missed its target; 1 one did; 2 wrong usage; 3 the check cannot run here.
"""

import argparse
import contextlib
import filecmp
import json
import math
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
GIB = 1 << 30
SCHEMES = "fp8,int8:channel,int4:group128:asym,e5m2:tensor,mxfp8,mxfp4,nvfp4,nf4,q8_0,q4_0"
Verdict = tuple[str, str]  # A status, and what was seen.


class StepError(Exception):
    """A step could not give a verdict."""


def nearby(name: str, folder_in_repository: str) -> Path:
    """A bundle has everything in one folder."""
    return HERE / name if (HERE / name).exists() else HERE.parent / folder_in_repository / name


def run(command: list[str | Path], limit: float) -> str:
    """Gives stdout. A command that is cut short takes its children along."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace", start_new_session=True
    ) as process:
        try:
            out, err = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            raise StepError(f"{Path(command[0]).name} took over {limit:g} s; raise --limit.") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0:
        reports = [line for line in out.splitlines() if line.startswith("=====")][:20]
        raise StepError("\n".join(reports + err.splitlines()[-10:]) or f"exit status {process.returncode}")
    return out


def least_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def write_safetensors(path: Path, tensors: dict[str, tuple[str, int, int]]) -> Path:
    """Each tensor is (dtype, rows, columns). Values repeat after a prime count, so rows and tiles differ."""
    draw, period = random.Random(1), 65521
    normal = struct.pack(f"<{period}f", *(draw.gauss(0, 0.02) for _ in range(period)))
    pools = {
        "BF16": memoryview(normal).cast("H")[1::2].tobytes(),
        "F32": struct.pack(f"<{period}f", *(draw.uniform(1e-5, 1e-2) for _ in range(period))),
        "F8_E4M3": bytes(draw.choices([code for code in range(256) if code & 0x7F != 0x7F], k=period)),
    }
    header: dict[str, Any] = {}
    end = 0
    for name, (dtype, rows, columns) in tensors.items():
        start, end = end, end + rows * columns * len(pools[dtype]) // period
        header[name] = {"dtype": dtype, "shape": [rows, columns], "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for entry in header.values():
            pool = pools[entry["dtype"]] * 32
            whole, rest = divmod(entry["data_offsets"][1] - entry["data_offsets"][0], len(pool))
            file.writelines([pool] * whole + [pool[:rest]])
        file.flush()
        os.fsync(file.fileno())  # Or the writing would compete with the timed reads.
    return path


def read_speed(path: Path) -> float:
    """In bytes a second, with a thread on each core reading into a buffer that it reuses."""
    size, threads, piece = path.stat().st_size, len(os.sched_getaffinity(0)), 1 << 20

    def read_share(thread: int) -> None:
        buffer = bytearray(piece)
        with path.open("rb", buffering=0) as file:
            for offset in range(thread * piece, size, threads * piece):
                os.preadv(file.fileno(), [buffer], offset)

    with ThreadPoolExecutor(threads) as pool:
        return size / least_seconds(lambda: list(pool.map(read_share, range(threads))))


def differences(found: Any, expected: Any, place: str) -> Iterator[str]:
    """Of two JSON values. Counts must be equal, and metrics within 1e-5."""
    if isinstance(found, dict) and found.keys() == expected.keys():
        for key in expected:
            yield from differences(found[key], expected[key], f"{place}.{key}")
    elif isinstance(found, list) and len(found) == len(expected):
        for index, item in enumerate(expected):
            yield from differences(found[index], item, f"{place}[{index}]")
    elif found != expected and not (
        isinstance(found, float)
        and isinstance(expected, float)
        and math.isclose(found, expected, rel_tol=1e-5)
    ):
        yield f"{place} is {found}, and on the CPU {expected}"


class Check:
    """A rehearsal puts the CPU's widest kernels in the GPU's place, and its scalar ones in the CPU's."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.rehearsal: bool = options.rehearse
        self.device = "cpu" if self.rehearsal else f"cuda:{options.gpu}"
        self.tested = ["--device", self.device]
        self.trusted = ["--device", "cpu", "--simd", "scalar" if self.rehearsal else "auto"]
        self.side = 256 if self.rehearsal else 8192

    def quantloupe(self, *words: str | Path) -> Any:
        return json.loads(run([self.options.program, *words, "--json"], self.options.limit))

    def matrices(self, count: int, side: int) -> Path:
        path = self.folder / f"{count}x{side}.safetensors"
        if path.exists():
            return path
        return write_safetensors(path, {f"{i}.weight": ("BF16", side, side) for i in range(count)})

    @cached_property
    def mixed_file(self) -> Path:
        """BF16 and block FP8, large and small, with ragged edges."""
        tensors = {"large.weight": ("BF16", self.side + 3, self.side + 77)}
        tensors |= {f"small{i}.weight": ("BF16", 5 + i, 96) for i in range(50)}
        for name, rows, columns in ("even", self.side, self.side), ("ragged", self.side // 2 + 1, 1001):
            tensors[f"{name}.weight"] = ("F8_E4M3", rows, columns)
            tensors[f"{name}.weight_scale_inv"] = ("F32", math.ceil(rows / 128), math.ceil(columns / 128))
        return write_safetensors(self.folder / "mixed.safetensors", tensors)

    @cached_property
    def measured(self) -> Any:
        devices = self.quantloupe("hardware", "--measure")["devices"]
        return next(device["measured"] for device in devices if device["device"] == self.device)

    def resident(self, figures: Any) -> float:
        return float(figures["weights_per_second" if self.rehearsal else "resident_weights_per_second"])

    def copy_speed(self, kind: str) -> float:
        """In a rehearsal, a copy in main memory stands for both kinds."""
        if self.rehearsal:
            source, target = bytes(range(256)) * (1 << 17), memoryview(bytearray(1 << 25))
            return 2 * len(source) / least_seconds(lambda: target.__setitem__(slice(None), source))
        if speed := self.measured[f"{kind}_bytes_per_second"]:
            return float(speed)
        raise StepError("There is too little free memory to time copies.")

    def judged(self, ratio: float, target: float, figures: str) -> Verdict:
        status = "rehearsed" if self.rehearsal else "passed" if ratio >= target else "MISSED"
        return status, f"{ratio:.2f} times (target {target:g}): {figures}"

    def selftest(self) -> Verdict:
        backends = self.quantloupe("selftest", *self.tested)["backends"]
        return "passed", ", ".join(f"{one['backend']} ({len(one['checks'])} checks)" for one in backends)

    def same_analysis(self) -> Verdict:
        found, expected = (
            self.quantloupe("analyze", self.mixed_file, "--scheme", SCHEMES, *where)
            for where in (self.tested, self.trusted)
        )
        names = f"{found.pop('backend')} and {expected.pop('backend')}"
        if difference := next(differences(found, expected, "analysis"), None):
            return "FAILED", difference
        return "passed", f"{names}, on {len(found['tensors'])} tensors and {len(found['totals'])} schemes"

    def same_bytes(self) -> Verdict:
        for dtype in "bf16", "f16", "f32":
            found, expected = self.folder / f"found-{dtype}", self.folder / f"expected-{dtype}"
            for output, where in (found, self.tested), (expected, self.trusted):
                self.quantloupe("dequantize", self.mixed_file, "-o", output, "--dtype", dtype, *where)
            if not filecmp.cmp(found / "model.safetensors", expected / "model.safetensors", shallow=False):
                return "FAILED", f"Dequantizing to {dtype} gives other bytes than on the CPU."
            shutil.rmtree(found)
            shutil.rmtree(expected)
        return "passed", "block FP8 to BF16, F16 and F32"

    def dequantize(self) -> Verdict:
        ours = 3 * self.resident(self.measured["dequantization"])  # A byte read and two written.
        copy = self.copy_speed("device_to_device")
        return self.judged(ours / copy, 0.8, f"{ours / 1e9:,.1f} GB/s, and a copy {copy / 1e9:,.1f} GB/s")

    def torch(self) -> Verdict:
        if not (find_spec("torch") and find_spec("safetensors")):
            return "SKIPPED", f"{sys.executable} lacks PyTorch or safetensors."
        count = 8
        file, baseline = self.matrices(count, self.side), nearby("torch_baseline.py", "tests/bench")
        runs = {}
        for rows in (128,) if self.rehearsal else (128, 512, 2048, 4096, 8192):
            command: list[str | Path] = [sys.executable, baseline, file, "--resident", "--rows", str(rows)]
            command += self.tested
            runs[rows] = json.loads(run(command, self.options.limit))
        best = min(runs, key=lambda rows: runs[rows]["seconds"])
        sqnr = self.quantloupe("analyze", file, "--scheme", "fp8", *self.tested)["totals"][0]["sqnr_db"]
        if abs(sqnr - runs[best]["sqnr_db"]) > 0.01:
            return "FAILED", f"The SQNR is {sqnr} dB, and PyTorch has {runs[best]['sqnr_db']} dB."
        fp8 = next(one for one in self.measured["analysis"] if one["scheme"] == "fp8")
        ours, theirs = self.resident(fp8), count * self.side**2 / runs[best]["seconds"]
        return self.judged(
            ours / theirs,
            5,
            f"{ours / 1e9:.4g} billion weights a second, and PyTorch {theirs / 1e9:.4g} at --rows {best}",
        )

    def file(self) -> Verdict:
        count = 64 if self.rehearsal else self.options.gib * GIB // (2 * self.side**2)
        if shutil.disk_usage(self.folder).free < count * 2 * self.side**2:
            raise StepError(f"{self.folder.parent} has no room for the file; give another --folder.")
        # An eighth is still large enough to pin every thread's buffer, which is part of starting up.
        large, eighth = self.matrices(count, self.side), self.matrices(count // 8, self.side)
        read, link = read_speed(large), self.copy_speed("host_to_device")

        def seconds_for(file: Path) -> float:
            return least_seconds(lambda: self.quantloupe("analyze", file, "--scheme", "fp8", *self.tested))

        size, seconds = large.stat().st_size, seconds_for(large)
        start_up = (8 * seconds_for(eighth) - seconds) / 7
        large.unlink()
        ideal = size / min(read, link)
        rest = f"{ideal / (seconds - start_up):.2f} times" if seconds > start_up else "too short to time"
        return self.judged(
            ideal / seconds,
            0.7,
            f"{size / GIB:.3g} GiB at {size / seconds / 1e9:.1f} GB/s; "
            f"the link {link / 1e9:.1f} GB/s, reading {read / 1e9:.1f} GB/s\n"
            f"without the {start_up:.3f} s of start-up: {rest}",
        )

    def sanitize(self, tool: str) -> Verdict:
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
        if not sanitizer:
            return "SKIPPED", f"compute-sanitizer is neither on the PATH nor in {toolkit}."
        flags = ["--tool", tool, "--error-exitcode", "1", "--target-processes", "all"]
        if self.rehearsal:
            flags += ["--require-cuda-init", "no"]
        try:
            out = run([sanitizer, *flags, self.options.program, "selftest", *self.tested], self.options.limit)
        except StepError as error:
            if "Device not supported" not in str(error):
                raise
            return "SKIPPED", "compute-sanitizer says that it does not support this device."
        # It can exit with 0 without having started the program, so its status alone proves nothing.
        summary = out.strip().rpartition("\n")[2].strip("= ")
        if self.rehearsal and "agrees" not in out:
            return "SKIPPED", f"compute-sanitizer did not run the program here: {summary}"
        if "agrees" not in out or not (self.rehearsal or "SUMMARY: 0 " in summary):
            return "FAILED", f"compute-sanitizer did not see selftest through cleanly: {summary}"
        return "rehearsed" if self.rehearsal else "passed", summary


STEPS: dict[str, Callable[[Check], Verdict]] = {
    "selftest": Check.selftest,
    "same-analysis": Check.same_analysis,
    "same-bytes": Check.same_bytes,
    "dequantize": Check.dequantize,
    "torch": Check.torch,
    "file": Check.file,
    "memcheck": lambda check: check.sanitize("memcheck"),
    "racecheck": lambda check: check.sanitize("racecheck"),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"by default all: {', '.join(STEPS)}")
    add("--program", type=Path, default=nearby("quantloupe", "build/bin"), help="the command line to check")
    add("--gpu", type=int, default=0, metavar="N", help="default: 0")
    add("--gib", type=int, default=8, metavar="N", help="the size of the large file; at least 8, the default")
    add("--folder", type=Path, help="where to put temporary files")
    add("--limit", type=float, default=180, metavar="SECONDS", help="for each program run; default: 180")
    add("--rehearse", action="store_true", help="run on the CPU with small files, and judge no speed")
    options = parser.parse_args()
    if unknown := [step for step in options.steps if step not in STEPS]:
        parser.error(f"{unknown[0]} is not a step; give any of {', '.join(STEPS)}")
    if options.gib < 8:
        parser.error("--gib takes 8 or more")
    options.program = options.program.absolute()
    return options


def run_steps(check: Check) -> int:
    try:
        backend = check.quantloupe("analyze", check.matrices(1, 128), *check.tested)["backend"]
    except StepError as error:
        hint = "" if check.rehearsal else " With no GPU, --rehearse runs the steps on the CPU."
        raise StepError(f"{str(error).removeprefix('quantloupe: ')}{hint}") from None
    print(
        f"Rehearsing on {backend}: this says nothing of a GPU." if check.rehearsal else f"Checking {backend}."
    )

    statuses = []
    for name in check.options.steps or STEPS:
        try:
            status, text = STEPS[name](check)
        except (StepError, OSError) as error:
            status, text = "FAILED", str(error)
        print(f"{status:11}{name:15}" + text.replace("\n", "\n" + " " * 26), flush=True)
        statuses.append(status)
    print(", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)) + ".")
    return int("FAILED" in statuses or "MISSED" in statuses)


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the large file is removed.
    with contextlib.suppress(KeyboardInterrupt):
        try:
            with tempfile.TemporaryDirectory(prefix="gpu-check-", dir=options.folder) as folder:
                return run_steps(Check(options, Path(folder)))
        except (StepError, OSError) as error:
            print(f"The GPU check cannot run: {error}", file=sys.stderr)
            return 3
    return 130


if __name__ == "__main__":
    sys.exit(main())
