"""`evaluate` and `calibrate` of SmolLM2-135M-Instruct on 4 x 512 tokens, beside transformers."""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from bench.harness import Sample
from bench.random_models import LLAMA, write_model
from support.command_line import quantloupe

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 2048
# As in kl_baseline.py, the time includes loading the model, but not Python's imports.
COLLECT = """
import json, sys, time
import numpy, torch, collect_importance as script
start = time.perf_counter()
model = script.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
script.collect(model, torch.from_numpy(numpy.load(sys.argv[2])).long()[:, None])
print(json.dumps({"seconds": time.perf_counter() - start}))
"""


def in_python(bench, *words):
    sample = bench.process(sys.executable, *words)
    return Sample(sample.document["seconds"], sample.peak_mib, sample.document)


def race_transformers(bench):
    model = snapshot_download(MODEL, allow_patterns=["model.safetensors", "*.json"])
    copy, plain, ids = bench.scratch / "copy", bench.scratch / "plain", bench.scratch / "ids.npy"
    quantloupe("quantize", model, "--scheme", "int4:group32:scale=bf16", "-o", copy)
    quantloupe("dequantize", copy, "--dtype", "f32", "-o", plain)
    quantloupe("evaluate", model, copy, "--tokens", TOKENS, "--save-token-ids", ids)
    importance = ["-o", bench.scratch / "importance.safetensors", "--force"]
    others = "int8:channel,int4:group64,nvfp4"
    ours, theirs, four, calibrated, collected = bench.race(
        {
            "evaluate of one copy": lambda: bench.quantloupe("evaluate", model, copy, "--token-ids", ids),
            "kl_baseline.py": lambda: in_python(
                bench, Path(__file__).with_name("kl_baseline.py"), model, plain, ids
            ),
            "evaluate of the copy and three schemes": lambda: bench.quantloupe(
                "evaluate", model, copy, "--scheme", others, "--token-ids", ids
            ),
            "calibrate": lambda: bench.quantloupe("calibrate", model, "--token-ids", ids, *importance),
            "collect_importance.py": lambda: in_python(bench, "-c", COLLECT, model, ids),
        }
    )
    ratio = ours.document["results"][0]["kl"]["mean"] / theirs.document["kl_mean"]
    bench.figure("KL off the baseline's, in millionths", 1e6 * abs(ratio - 1), at_most=10_000)
    bench.figure("evaluate, times as fast", theirs.seconds / ours.seconds, at_least=1)
    bench.figure("calibrate, times as fast", collected.seconds / calibrated.seconds, at_least=1)
    bench.figure("four candidates, times as long as one", four.seconds / ours.seconds, at_most=2.7)
    bench.figure("peak MiB", max(ours.peak_mib, calibrated.peak_mib), at_most=512)


def grow_layers(bench):
    ids = bench.scratch / "random.npy"
    np.save(ids, np.random.default_rng(0).integers(0, 256, (4, 512)))
    jobs = {}
    for layers in (4, 40):
        sizes = {
            "hidden_size": 512,
            "intermediate_size": 1536,
            "num_attention_heads": 8,
            "num_hidden_layers": layers,
        }
        words = [write_model(bench.scratch / f"layers-{layers}", {**LLAMA, **sizes}), "--token-ids", ids]
        jobs[f"evaluate of {layers} layers"] = lambda words=words: bench.quantloupe(
            "evaluate", *words, "--scheme", "int8:channel"
        )
        output = ["-o", bench.scratch / "importance.safetensors", "--force"]
        jobs[f"calibrate of {layers} layers"] = lambda words=words, output=output: bench.quantloupe(
            "calibrate", *words, *output
        )
    samples = bench.race(jobs)
    for name, few, many in zip(("evaluate", "calibrate"), samples[:2], samples[2:], strict=True):
        bench.figure(f"{name}: ten times the layers, memory", many.peak_mib / few.peak_mib, at_most=1.05)
        bench.figure(f"{name}: ten times the layers, time", many.seconds / few.seconds, at_most=12)


def run(bench):
    race_transformers(bench)
    grow_layers(bench)
