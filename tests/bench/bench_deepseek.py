"""A stand-in for DeepSeek-V3: its tensors' names and shapes in 163 sparse shards, which hold only zeros."""

import json
import math

import numpy as np

from bench.bench_check import block_fp8
from bench.bench_window import DRIVER
from support.tensor_files import DTYPES

SHARDS = 163
HIDDEN, VOCABULARY, LAYERS, DENSE_LAYERS, EXPERTS = 7168, 129280, 61, 3, 256
WIDTHS = {"F8_E4M3": 1, "BF16": 2, "F32": 4}
CONFIG = {
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "hidden_size": HIDDEN,
    "num_attention_heads": 128,
    "num_hidden_layers": LAYERS,
    "num_nextn_predict_layers": 1,
    "first_k_dense_replace": DENSE_LAYERS,
    "n_routed_experts": EXPERTS,
    "tie_word_embeddings": False,
    "quantization_config": {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
    },
}


def linear(module, rows, cols):
    yield f"{module}.weight", "F8_E4M3", [rows, cols]
    yield f"{module}.weight_scale_inv", "F32", [math.ceil(rows / 128), math.ceil(cols / 128)]


def mlp(module, width):
    yield from linear(f"{module}.gate_proj", width, HIDDEN)
    yield from linear(f"{module}.up_proj", width, HIDDEN)
    yield from linear(f"{module}.down_proj", HIDDEN, width)


def layer(number):
    name = f"model.layers.{number}"
    yield from linear(f"{name}.self_attn.q_a_proj", 1536, HIDDEN)
    yield from linear(f"{name}.self_attn.q_b_proj", 24576, 1536)
    yield from linear(f"{name}.self_attn.kv_a_proj_with_mqa", 576, HIDDEN)
    yield from linear(f"{name}.self_attn.kv_b_proj", 32768, 512)
    yield from linear(f"{name}.self_attn.o_proj", HIDDEN, 16384)
    yield f"{name}.self_attn.q_a_layernorm.weight", "BF16", [1536]
    yield f"{name}.self_attn.kv_a_layernorm.weight", "BF16", [512]
    yield f"{name}.input_layernorm.weight", "BF16", [HIDDEN]
    yield f"{name}.post_attention_layernorm.weight", "BF16", [HIDDEN]
    if number < DENSE_LAYERS:
        yield from mlp(f"{name}.mlp", 18432)
        return
    yield f"{name}.mlp.gate.weight", "BF16", [EXPERTS, HIDDEN]
    yield f"{name}.mlp.gate.e_score_correction_bias", "F32", [EXPERTS]
    yield from mlp(f"{name}.mlp.shared_experts", 2048)
    for expert in range(EXPERTS):
        yield from mlp(f"{name}.mlp.experts.{expert}", 2048)


def arrays():
    yield "model.embed_tokens.weight", "BF16", [VOCABULARY, HIDDEN]
    for number in range(LAYERS + 1):
        yield from layer(number)
    yield "model.norm.weight", "BF16", [HIDDEN]
    yield "lm_head.weight", "BF16", [VOCABULARY, HIDDEN]
    prediction = f"model.layers.{LAYERS}"
    for norm in "enorm", "hnorm", "shared_head.norm":
        yield f"{prediction}.{norm}.weight", "BF16", [HIDDEN]
    yield f"{prediction}.eh_proj.weight", "BF16", [HIDDEN, 2 * HIDDEN]
    for table in "embed_tokens", "shared_head.head":
        yield f"{prediction}.{table}.weight", "BF16", [VOCABULARY, HIDDEN]


def stand_in(folder):
    sized = [(name, dtype, shape, math.prod(shape) * WIDTHS[dtype]) for name, dtype, shape in arrays()]
    total = sum(size for *_, size in sized)
    headers, ends, start = [{} for _ in range(SHARDS)], [0] * SHARDS, 0
    for name, dtype, shape, size in sized:
        shard = start * SHARDS // total
        headers[shard][name] = {
            "dtype": dtype,
            "shape": shape,
            "data_offsets": [ends[shard], ends[shard] + size],
        }
        ends[shard] += size
        start += size

    folder.mkdir()
    index = {}
    for shard, (header, end) in enumerate(zip(headers, ends, strict=True)):
        path, text = folder / f"model-{shard + 1:05}-of-{SHARDS:06}.safetensors", json.dumps(header).encode()
        with path.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.truncate(8 + len(text) + end)
        index |= dict.fromkeys(header, path.name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": index}))
    (folder / "config.json").write_text(json.dumps(CONFIG))
    print(f"  {len(sized):,} arrays, {total / 1e9:.0f} GB")
    return folder


def extrapolate(bench):
    """From 64 experts' worth of real values in the page cache, since holes read and round faster."""
    values = bench.matrices[0].ravel()[: 2048 * HIDDEN].reshape(2048, HIDDEN).astype(np.float32)
    codes = (values * 3500).clip(-448, 448).astype(DTYPES["F8_E4M3"])
    path = block_fp8(bench.scratch / "experts", [f"experts.{i}.up_proj" for i in range(64)], codes)
    jobs = {
        "check": lambda: bench.quantloupe("check", path.parent),
        "analyze --scheme fp8": lambda: bench.quantloupe("analyze", path.parent, "--scheme", "fp8"),
        "analyze": lambda: bench.quantloupe("analyze", path.parent),
    }
    share = 64 * codes.size / sum(math.prod(shape) for _, _, shape in arrays())
    for name, sample in zip(jobs, bench.race(jobs), strict=True):
        bench.figure(f"minutes for the whole model: {name}", sample.seconds / share / 60)
    path.unlink()


def run(bench):
    folder = stand_in(bench.scratch / "deepseek")
    inspection, check = bench.race(
        {
            "inspect": lambda: bench.quantloupe("inspect", folder),
            "check --headers-only": lambda: bench.quantloupe("check", folder, "--headers-only"),
        }
    )
    assert not [finding for finding in check.document["findings"] if finding["severity"] != "note"]
    bench.figure("seconds to inspect", inspection.seconds, at_most=2)
    bench.figure("seconds to check the headers", check.seconds, at_most=2)
    window = bench.process(DRIVER, "open", folder, "overview")
    bench.figure("ms until the window is usable", window.document["usable"], at_most=2000)

    for experts in "1?", "1??":
        only = f"model.layers.3.mlp.experts.{experts}.*"
        sweep = bench.quantloupe("analyze", folder, "--scheme", "fp8", "--include", only)
        bench.figure(
            f"peak MiB to analyse {len(sweep.document['tensors'])} tensors", sweep.peak_mib, at_most=256
        )
    extrapolate(bench)
