"""Opening mixtures of experts in NVFP4 that have 500,000 and 2,000,000 arrays."""

import json
import shutil
import struct

from support.command_line import BINARY

EXPERTS = 896
PROJECTIONS = ["gate_proj", "up_proj", "down_proj"]
SCALE = struct.pack("<f", 1e-3)
PARTS = {
    "weight": ("U8", [2, 8], b"\x35" * 16),
    "weight_scale": ("F8_E4M3", [2, 1], b"\x70" * 2),
    "weight_scale_2": ("F32", [], SCALE),
    "input_scale": ("F32", [], SCALE),
}


def module_name(number):
    layer, rest = divmod(number, EXPERTS * len(PROJECTIONS))
    expert, projection = divmod(rest, len(PROJECTIONS))
    return f"language_model.model.layers.{layer}.mlp.experts.{expert}.{PROJECTIONS[projection]}"


def write_shard(path, modules):
    """Returns the names of its arrays. The header is put together as text, which is several times quicker."""
    names, entries, end = [], [], 0
    for module in modules:
        for leaf, (dtype, shape, data) in PARTS.items():
            names.append(f"{module}.{leaf}")
            fields = f'"dtype":"{dtype}","shape":{shape},"data_offsets":[{end},{end + len(data)}]'
            entries.append(f'"{names[-1]}":{{{fields}}}')
            end += len(data)
    header = ("{" + ",".join(entries) + "}").encode()
    values = b"".join(data for _, _, data in PARTS.values()) * len(modules)
    path.write_bytes(struct.pack("<Q", len(header)) + header + values)
    return names


def write_model(folder, arrays, shards):
    folder.mkdir()
    modules = [module_name(number) for number in range(arrays // len(PARTS))]
    config = {"quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4"}}
    (folder / "config.json").write_text(json.dumps(config))
    if shards == 1:
        write_shard(folder / "model.safetensors", modules)
        return
    weight_map = {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        own = modules[len(modules) * shard // shards : len(modules) * (shard + 1) // shards]
        weight_map |= dict.fromkeys(write_shard(folder / name, own), name)
    index = json.dumps({"weight_map": weight_map}, indent=2, sort_keys=True)
    (folder / "model.safetensors.index.json").write_text(index)


def measure(bench, arrays, shards):
    folder = bench.scratch / "opening"
    write_model(folder, arrays, shards)
    name = f"{arrays:,} arrays in " + (f"{shards:,} shards" if shards > 1 else "one file")
    samples = bench.race(
        {
            f"{name}: inspect": lambda: bench.process(BINARY, "inspect", folder, prints_json=False),
            f"{name}: check's headers": lambda: bench.quantloupe("check", folder, "--headers-only"),
        }
    )
    assert samples[1].document["tensor_count"] == arrays // len(PARTS), samples[1].document
    proportion = arrays / 500_000
    bench.figure("seconds", max(sample.seconds for sample in samples), at_most=5 * proportion)
    bench.figure("peak MiB", max(sample.peak_mib for sample in samples), at_most=1024 * proportion)
    shutil.rmtree(folder)


def run(bench):
    measure(bench, 500_000, 96)
    measure(bench, 500_000, 1)
    measure(bench, 2_000_000, 4000)
