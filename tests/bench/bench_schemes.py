"""Other schemes, input types, threads and numbers of tensors, each beside `analyze --scheme fp8`."""

import numpy as np

from support.tensor_files import DTYPES, save

SCHEMES = (
    *("int8:channel", "int4:group128", "int4:group32:asym", "e4m3:tensor"),
    *("mxfp8", "mxfp4", "nvfp4", "nf4", "q8_0", "q4_0"),
)


def analysis(bench, path, *options):
    return lambda: bench.quantloupe("analyze", path, "--device", "cpu", *options)


def beside_fp8(bench):
    path = bench.weights()
    jobs = {scheme: analysis(bench, path, "--scheme", scheme) for scheme in ("fp8", *SCHEMES)}
    jobs["the three default schemes"] = analysis(bench, path)
    for dtype in "F16", "F32":
        tensors = {f"layers.{i}.weight": m.astype(DTYPES[dtype]) for i, m in enumerate(bench.matrices)}
        converted = save(bench.scratch / f"{dtype}.safetensors", tensors)
        jobs[f"fp8 of {dtype}"] = analysis(bench, converted, "--scheme", "fp8")
    fp8, *others = bench.race(jobs)
    for name, other in zip(list(jobs)[1:], others, strict=True):
        bench.figure(f"{name}: times as long as fp8", other.seconds / fp8.seconds, at_most=2.5)


def repeated(bench, count, matrix):
    tensors = {f"layers.{i}.weight": matrix for i in range(count)}
    return save(bench.scratch / f"{count}x{matrix.size}.safetensors", tensors)


def two_threads(bench, name, path):
    one, two = bench.race(
        {
            f"{name}, --threads {n}": analysis(bench, path, "--scheme", "fp8", "--threads", str(n))
            for n in (1, 2)
        }
    )
    bench.figure("times as fast on two threads", one.seconds / two.seconds, at_least=1.8)
    path.unlink()


def run(bench):
    beside_fp8(bench)
    two_threads(bench, "one tensor", repeated(bench, 1, np.concatenate(bench.matrices)))
    two_threads(bench, "10,000 of 128x256", repeated(bench, 10_000, bench.matrices[0][:128, :256].copy()))

    small = bench.matrices[0][:32, :64].copy()
    fewer, more = bench.race(
        {
            f"{count:,} tensors of 32x64": analysis(bench, repeated(bench, count, small), "--scheme", "fp8")
            for count in (10_000, 100_000)
        }
    )
    bench.figure("times as long for ten times the tensors", more.seconds / fewer.seconds, at_most=12)
    bench.figure("peak MiB", more.peak_mib, at_most=1024)
