"""`plan` of 100,000 small matrices, each of which may have a scheme of its own."""

import numpy as np

from support.tensor_files import DTYPES, save

TENSORS = 100_000


def run(bench):
    random = np.random.default_rng(0)
    shapes = [(rows, cols) for rows in (4, 8, 12) for cols in (64, 128)]
    matrices = [random.standard_t(3 + i % 9, shapes[i % 6]).astype(DTYPES["BF16"]) for i in range(5003)]
    path = save(
        bench.scratch / "plan-many.safetensors",
        {f"model.layers.{i}.self_attn.o_proj.weight": matrices[i % len(matrices)] for i in range(TENSORS)},
    )
    size = path.stat().st_size * 3 // 4
    given = ("--scheme", "int4:group32,int4:group64:asym,int8:channel")
    jobs = {
        "3 schemes, --bits": lambda: bench.quantloupe("plan", path, "--bits", "6", *given),
        "default candidates, --bits": lambda: bench.quantloupe("plan", path, "--bits", "4.5"),
        "default candidates, --size": lambda: bench.quantloupe("plan", path, "--size", str(size)),
    }
    samples = bench.race(jobs)
    assert samples[0].document["bits_per_weight"] <= 6
    assert 0.99 * size <= samples[2].document["bytes"] <= size
    for name, sample in zip(jobs, samples, strict=True):
        assert len(sample.document["tensors"]) == TENSORS
        bench.figure(f"seconds, {name}", sample.seconds, at_most=5)
    path.unlink()
