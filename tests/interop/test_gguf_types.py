"""Every type of ggml, decoded bit for bit as ggml does; and the commands on the rarer types."""

import json
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download

from gguf_conversion import FIRST_LETTER, Conversion
from runnable_models import VOCABULARY, random_ids, tiny_model
from support import ggml
from support.command_line import BINARY, quantloupe
from support.ggml import needs_ggml
from support.tensor_files import load
from test_gguf import LARGE_BLOCKS, SMALL_BLOCKS, finish, run
from test_running_gguf import kl_between

CODEBOOKS = ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]
RARE = [*CODEBOOKS, "TQ1_0", "TQ2_0", "NVFP4", "Q1_0"]
ENCODED = SMALL_BLOCKS + LARGE_BLOCKS + RARE
F32, Q2_0, F8_E4M3 = 0, 42, 43


def write_gguf(path, tensors, keys=()):
    """Each tensor is a name, a type's number, a shape and its bytes. The gguf package lacks some types."""

    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    header += b"".join(text(key) + struct.pack("<I", 8) + text(value) for key, value in keys)
    data = b""
    for name, number, shape, array in tensors:
        header += text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], number, len(data))
        data += array.tobytes() + bytes(-array.nbytes % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + data)
    return path


def assert_decodes_to(expected, number, blocks, folder):
    path = write_gguf(folder / "m.gguf", [("w", number, expected.shape, blocks)])
    quantloupe("dequantize", path, "-o", folder / "out", "--dtype", "f32", "--allow", "nonfinite-weight")
    found = load(folder / "out/model.safetensors")["w"]
    assert found.shape == expected.shape
    assert (
        (found.view(np.uint32) == expected.view(np.uint32)) | (np.isnan(found) & np.isnan(expected))
    ).all()


def random_blocks(elements, size):
    """Enough to draw every entry of a codebook, and scales of every kind."""
    return np.random.default_rng(0).integers(256, size=(512, 768 // elements * size), dtype=np.uint8)


@pytest.fixture(scope="module")
def weights():
    """Rows with outliers, from two layers of a real model."""
    tensors = load(Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")))
    rows = [tensors[f"model.layers.{layer}.mlp.down_proj.weight"][:32] for layer in (11, 28)]
    return np.concatenate(rows).astype(np.float32)


def uneven_importance(columns):
    return np.random.default_rng(0).lognormal(sigma=1.5, size=columns)


@needs_ggml
@pytest.mark.parametrize("name", [*ENCODED, "Q8_K"])
def test_random_blocks_decode_as_in_ggml(name, tmp_path):
    blocks = random_blocks(*ggml.block_size(name))
    assert_decodes_to(ggml.dequantize(name, blocks), ggml.type_id(name), blocks, tmp_path)


@pytest.mark.parametrize("name", [name for name in ENCODED if name != "Q1_0"])
def test_random_blocks_decode_as_in_the_gguf_package(name, tmp_path):
    kind = gguf.GGMLQuantizationType[name]
    blocks = random_blocks(*gguf.GGML_QUANT_SIZES[kind])
    with np.errstate(all="ignore"):
        assert_decodes_to(gguf.quants.dequantize(blocks, kind), kind, blocks, tmp_path)


@needs_ggml
@pytest.mark.parametrize("name", ENCODED)
def test_blocks_that_ggml_encoded(name, weights, tmp_path):
    blocks = ggml.quantize(name, weights, uneven_importance(weights.shape[1]))
    assert_decodes_to(ggml.dequantize(name, blocks), ggml.type_id(name), blocks, tmp_path)


def activation_blocks(name, values):
    """In the two types that ggml only rounds activations to."""
    elements, size = ggml.block_size(name)
    blocks = np.zeros((len(values), values.shape[1] // elements * size), np.uint8)
    encode = ggml.RowFunction((f"quantize_row_{ggml.traits(name).type_name.decode()}_ref", ggml.library()))
    encode(values.ctypes.data, blocks.ctypes.data, values.size)
    return blocks


@needs_ggml
def test_q8_k_that_ggml_encoded(weights, tmp_path):
    blocks = activation_blocks("Q8_K", weights)
    assert_decodes_to(ggml.dequantize("Q8_K", blocks), ggml.type_id("Q8_K"), blocks, tmp_path)


@needs_ggml
def test_q8_1_that_ggml_encoded_has_the_values_of_q8_0(weights, tmp_path):
    """ggml has no decoder for it."""
    expected = ggml.dequantize("Q8_0", ggml.quantize("Q8_0", weights))
    assert_decodes_to(expected, ggml.type_id("Q8_1"), activation_blocks("Q8_1", weights), tmp_path)


def test_q2_0_follows_its_definition(tmp_path):
    blocks = random_blocks(64, 18).reshape(-1, 18)
    codes = (blocks[:, 2:, None] >> np.array([0, 2, 4, 6])) & 3
    scales = blocks[:, :2].copy().view(np.float16).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = (codes.reshape(-1, 64) - 1).astype(np.float32) * scales
    assert_decodes_to(expected.reshape(512, 768), Q2_0, blocks, tmp_path)


def test_f8_e4m3_has_the_values_of_pytorch(tmp_path):
    codes = torch.arange(256, dtype=torch.uint8).reshape(8, 32)
    assert_decodes_to(codes.view(torch.float8_e4m3fn).float().numpy(), F8_E4M3, codes.numpy(), tmp_path)


def compared(original, number, blocks, folder, *more, keys=()):
    """The document of `compare`, and the codes of its warnings and errors."""
    paths = [
        write_gguf(folder / "original.gguf", [("m.weight", F32, original.shape, original)]),
        write_gguf(folder / "copy.gguf", [("m.weight", number, original.shape, blocks), *more], keys),
    ]
    document = json.loads(subprocess.run([BINARY, "compare", *paths, "--json"], capture_output=True).stdout)
    return document, {finding["code"] for finding in document["findings"] if finding["severity"] != "note"}


@needs_ggml
@pytest.mark.parametrize("name", RARE)
def test_a_copy_is_sound_until_it_is_damaged(name, weights, tmp_path):
    if name.startswith("TQ"):  # These are for models that were trained with three levels.
        weights = np.clip(np.round(weights / weights.std()), -1, 1) * np.float32(0.0123)
    blocks, number = ggml.quantize(name, weights, uneven_importance(weights.shape[1])), ggml.type_id(name)
    keys = [("quantize.imatrix.file", "imatrix.gguf")]
    assert compared(weights, number, blocks, tmp_path, keys=keys)[1] == set()
    assert quantloupe("check", tmp_path / "copy.gguf")["findings"] == []
    assert compared(weights / 8, number, blocks, tmp_path, keys=keys)[1]
    assert compared(weights, number, blocks[::-1], tmp_path, keys=keys)[1]


@needs_ggml
def test_nvfp4_under_a_global_scale_is_sound_until_that_is_inverted(weights, tmp_path):
    # ggml's encoder takes every scale from 256 up to 448.
    scale = np.array([np.abs(weights).max() / (6 * 240)], np.float32)
    copy = weights, ggml.type_id("NVFP4"), ggml.quantize("NVFP4", weights / scale), tmp_path
    document, alarms = compared(*copy, ("m.scale", F32, (1,), scale))
    assert alarms == set()
    noise = np.square(ggml.dequantize("NVFP4", copy[2]) * scale - weights).sum()
    expected = 10 * np.log10(np.square(weights).sum() / noise)
    assert document["tensors"][0]["results"][0]["sqnr_db"] == pytest.approx(expected, abs=0.01)
    assert quantloupe("check", tmp_path / "copy.gguf")["findings"] == []
    assert "inverted-scales" in compared(*copy, ("m.scale", F32, (1,), 1 / scale))[1]


@needs_ggml
def test_writing_a_gguf_applies_a_global_scale_once(weights, tmp_path):
    name, scale = "blk.0.ffn_down", np.array([1e-2], np.float32)
    blocks = ggml.quantize("NVFP4", weights / scale)
    tensors = [
        (f"{name}.weight", ggml.type_id("NVFP4"), weights.shape, blocks),
        (f"{name}.scale", F32, (1,), scale),
        ("blk.0.ffn_up.weight", F32, weights.shape, weights),
    ]
    path = write_gguf(tmp_path / "m.gguf", tensors, [("general.architecture", "other")])
    quantloupe("quantize", path, "-o", tmp_path / "out.gguf", "--layout", "gguf", "--scheme", "q8_0")
    stored = {tensor.name: tensor.data for tensor in gguf.GGUFReader(tmp_path / "out.gguf").tensors}
    assert np.array_equal(stored[f"{name}.weight"], blocks)
    assert np.array_equal(stored[f"{name}.scale"], scale)


def write_even_imatrix(path, model):
    writer = gguf.GGUFWriter(path, "imatrix")
    writer.add_type("imatrix")
    writer.add_array("imatrix.datasets", ["none"])
    writer.add_uint32("imatrix.chunk_count", 1)
    writer.add_uint32("imatrix.chunk_size", 1)
    for tensor in gguf.GGUFReader(model).tensors:
        if len(tensor.shape) == 2:
            writer.add_tensor(f"{tensor.name}.in_sum2", np.ones((1, tensor.shape[0]), np.float32))
            writer.add_tensor(f"{tensor.name}.counts", np.ones((1, 1), np.float32))
    finish(writer)
    return path


@needs_ggml
def test_a_model_that_llama_cpp_made_of_codebook_types_runs(tmp_path):
    tiny_model("llama", hidden_size=256, intermediate_size=256).save_pretrained(tmp_path / "model")
    conversion = Conversion(tmp_path / "model")
    original, copy = conversion.write(tmp_path / "f32.gguf"), tmp_path / "copy.gguf"
    # ggml takes many seconds to prepare its encoders for the larger codebooks.
    types = {"attn_q": "IQ2_XXS", "attn_v": "IQ2_XS", "ffn_up": "IQ3_XXS", "ffn_down": "IQ3_S"}
    choices = [word for layer, name in types.items() for word in ("--tensor-type", f"{layer}={name}")]
    imatrix = write_even_imatrix(tmp_path / "imatrix.gguf", original)
    run("llama-quantize", "--imatrix", imatrix, *choices, original, copy, "Q8_0", 2)

    stored = gguf.GGUFReader(copy).tensors
    assert set(types.values()) <= {tensor.tensor_type.name for tensor in stored}
    for tensor in stored:
        conversion.tensors[tensor.name] = torch.tensor(
            gguf.quants.dequantize(tensor.data, tensor.tensor_type)
        )
    twin = conversion.write(tmp_path / "twin.gguf")
    np.save(tmp_path / "ids.npy", FIRST_LETTER + random_ids(2, vocabulary=VOCABULARY - FIRST_LETTER))
    assert kl_between(twin, copy) < 1e-6
    assert kl_between(original, copy) > 0.01
    quantloupe("compare", original, copy, "--fail-on", "warning")
