"""GGUF files that the gguf package and llama.cpp write, decoded bit for bit as the gguf package does."""

import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from huggingface_hub import hf_hub_download

from support.command_line import quantloupe
from support.tensor_files import load

SMALL_BLOCKS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "MXFP4"]
LARGE_BLOCKS = ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]
VOCABULARY = 512

needs_llama_cpp = pytest.mark.skipif(
    not (shutil.which("llama-quantize") and shutil.which("llama-gguf-split")),
    reason="llama.cpp's programs are not on PATH",
)


def run(*command):
    result = subprocess.run([*map(str, command)], capture_output=True, errors="replace", timeout=300)
    assert result.returncode == 0, result.stderr


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def stored_tensors(*paths):
    return [tensor for path in paths for tensor in gguf.GGUFReader(path).tensors]


def assert_decodes_alike(checkpoint, tensors, output):
    quantloupe("dequantize", checkpoint, "-o", output, "--dtype", "f32", "--allow", "nonfinite-weight")
    ours = load(output / "model.safetensors")
    assert ours.keys() == {tensor.name for tensor in tensors}
    for tensor in tensors:
        with np.errstate(all="ignore"):
            theirs = gguf.quants.dequantize(tensor.data, tensor.tensor_type)
        found = ours[tensor.name]
        assert found.shape == theirs.shape
        same = (found.view(np.uint32) == theirs.view(np.uint32)) | (np.isnan(found) & np.isnan(theirs))
        assert same.all(), f"{tensor.name} in {tensor.tensor_type.name}"


@pytest.fixture(scope="module")
def smollm(tmp_path_factory):
    """The first layer in F16. Only ffn_down has rows of a multiple of 256, as the large blocks need."""
    weights = load(Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")))
    path = tmp_path_factory.mktemp("smollm") / "f16.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(8192)
    writer.add_embedding_length(576)
    writer.add_feed_forward_length(1536)
    writer.add_head_count(9)
    writer.add_head_count_kv(3)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_token_list([f"token {index}" for index in range(VOCABULARY)])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    for original, values in sorted(weights.items()):
        if name := names.get_name(original, try_suffixes=[".weight"]):
            kept = values[:VOCABULARY] if name == "token_embd.weight" else values
            writer.add_tensor(name, kept.astype(np.float16 if values.ndim == 2 else np.float32))
    finish(writer)
    return path


@needs_llama_cpp
@pytest.mark.parametrize("name", SMALL_BLOCKS + LARGE_BLOCKS)
def test_a_model_that_llama_cpp_quantized(smollm, name, tmp_path):
    path = tmp_path / "model.gguf"
    run("llama-quantize", "--tensor-type", f"ffn_down={name}", smollm, path, "Q4_K_M", 2)
    tensors = stored_tensors(path)
    assert Type[name] in {tensor.tensor_type for tensor in tensors}
    assert_decodes_alike(path, tensors, tmp_path / "out")


@needs_llama_cpp
@pytest.mark.parametrize("options", [[], ["--no-tensor-first-split"]])
def test_a_model_that_llama_cpp_split_and_merged(smollm, options, tmp_path):
    whole, folder, merged = tmp_path / "whole.gguf", tmp_path / "parts", tmp_path / "merged.gguf"
    folder.mkdir()
    run("llama-quantize", smollm, whole, "Q8_0", 2)
    run("llama-gguf-split", "--split-max-tensors", 4, *options, whole, folder / "model")
    parts = sorted(folder.iterdir())
    assert len(parts) >= 3
    run("llama-gguf-split", "--merge", parts[0], merged)
    for index, checkpoint in enumerate([folder, parts[0], parts[-1], merged]):
        assert_decodes_alike(checkpoint, stored_tensors(whole), tmp_path / f"out{index}")
