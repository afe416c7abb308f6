"""`quantize --scheme int8:group32` of 512 MiB to a RAM disk, beside `llama-quantize --pure` to Q8_0."""

import os
import shutil
import tempfile
from pathlib import Path

import gguf

from bench.harness import RAM_DISK, Sample, write_only


def write_gguf(matrices, path):
    """A Llama with one matrix in each layer, which is all that llama-quantize looks for."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(len(matrices))
    writer.add_context_length(4096)
    writer.add_embedding_length(matrices[0].shape[1])
    writer.add_feed_forward_length(matrices[0].shape[0])
    writer.add_head_count(32)
    writer.add_layer_norm_rms_eps(1e-5)
    for index, matrix in enumerate(matrices):
        writer.add_tensor(
            f"blk.{index}.ffn_up.weight", matrix.view("u1"), raw_dtype=gguf.GGMLQuantizationType.BF16
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return path


def run(bench):
    if not shutil.which("llama-quantize"):
        print("  Skipped: llama-quantize is not on PATH.")
        return
    source = write_gguf(bench.matrices, bench.scratch / "weights.gguf")
    threads = str(len(os.sched_getaffinity(0)))
    weights = sum(matrix.size for matrix in bench.matrices)

    def theirs():
        with tempfile.TemporaryDirectory(prefix="quantloupe-bench-", dir=RAM_DISK) as scratch:
            output = Path(scratch, "q8_0.gguf")
            sample = bench.process(
                "llama-quantize", "--pure", source, output, "Q8_0", threads, prints_json=False
            )
            assert 0 < output.stat().st_size - weights * 34 // 32 < 2**16
            return sample

    def ours(checkpoint):
        with tempfile.TemporaryDirectory(prefix="quantloupe-bench-", dir=RAM_DISK) as scratch:
            options = ["--scheme", "int8:group32", "--threads", threads, "--device", "cpu"]
            options += ["--allow", "missing-tensor"]  # The layers have one matrix each.
            sample = bench.quantloupe("quantize", checkpoint, *options, "--output", Path(scratch, "int8"))
            assert len(sample.document["tensors"]) == len(bench.matrices)
            return sample

    safetensors = bench.weights()
    llama, from_gguf, from_safetensors, _ = bench.race(
        {
            "llama-quantize --pure": theirs,
            "quantize, from the same GGUF": lambda: ours(source),
            "quantize, from safetensors": lambda: ours(safetensors),
            "only writing the output": lambda: Sample(write_only(weights * 36 // 32)),
        }
    )
    assert from_gguf.document["totals"] == from_safetensors.document["totals"]
    bench.figure("times as fast as llama-quantize", llama.seconds / from_gguf.seconds, at_least=3)
    bench.figure("peak MiB", from_gguf.peak_mib, at_most=512)
