"""Published models, and copies that other tools quantized, raise no false alarm in `check` or `compare`."""

import json
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.utils import calculate_qparams
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.command_line import BINARY, quantloupe
from support.tensor_files import load
from test_compressed_tensors import tiles
from test_gguf import finish, needs_llama_cpp, run

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def download(name):
    return [Path(hf_hub_download(name, file)) for file in FILES][-1].parent


def alarms(*arguments):
    return [entry for entry in quantloupe(*arguments)["findings"] if entry["severity"] != "note"]


def causes(document):
    return {tensor["results"][0]["cause"] for tensor in document["tensors"]}


@pytest.fixture
def scratch(tmp_path):
    """Whole models are too large for pytest to keep."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", [SMOLLM, GPT2, MINILM, "google/flan-t5-small"])
def test_a_published_model_is_sound(name):
    download(name)
    assert alarms("check", name, "--fail-on", "warning") == []


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("google-t5/t5-small", FILES),
        ("openai/whisper-tiny", FILES),
        ("distilbert/distilbert-base-uncased", FILES),
        ("facebook/dinov2-small", ["config.json", "model.safetensors"]),
        ("microsoft/resnet-18", ["config.json", "model.safetensors"]),
    ],
)
def test_a_published_model_of_another_kind_is_sound(name, files):
    for file in files:
        hf_hub_download(name, file)
    assert alarms("check", name, "--fail-on", "warning") == []


@pytest.mark.parametrize("preset", ["FP8_BLOCK", "W8A8"])
def test_a_copy_by_compressed_tensors_is_sound(preset, scratch):
    original = download(SMOLLM)
    model = AutoModelForCausalLM.from_pretrained(original)
    apply_quantization_config(
        model, QuantizationConfig(config_groups={preset: ["Linear"]}, ignore=["lm_head"])
    )
    with torch.no_grad():
        for module in model.modules():
            if scheme := getattr(module, "quantization_scheme", None):
                low, high = tiles(module.weight, scheme.weights).aminmax(dim=-1)
                module.weight_scale.copy_(calculate_qparams(low, high, scheme.weights)[0])
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(scratch)
    compressor.update_config(scratch)
    AutoTokenizer.from_pretrained(original).save_pretrained(scratch)

    assert alarms("check", scratch, "--fail-on", "warning") == []
    document = quantloupe("compare", SMOLLM, scratch, "--fail-on", "warning")
    assert document["skipped"] == []
    assert causes(document) == {"identical", "noise"}


def converted(architecture, folder):
    """Each tensor's GGUF name and values, by the gguf package's table and the converter's rearrangements."""
    names = gguf.get_tensor_name_map(architecture, 30)
    for original, values in load(folder / "model.safetensors").items():
        name = names.get_name(original, try_suffixes=[".weight", ".bias"])
        if name is None or original.endswith(".attn.bias"):
            continue
        if original.endswith(("q_proj.weight", "k_proj.weight")):
            values = values.reshape(-1, 2, 32, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if original.endswith(("c_attn.weight", "c_proj.weight", "c_fc.weight")):
            values = values.T
        yield original, name, np.ascontiguousarray(values, np.float32)


def write_smollm_gguf(path, folder, tensors):
    config = json.loads((folder / "config.json").read_text())
    whole = json.loads((folder / "tokenizer.json").read_text())
    tokenizer, special = whole["model"], {token["id"] for token in whole["added_tokens"] if token["special"]}
    vocabulary = tokenizer["vocab"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.CONTROL if id in special else kinds.NORMAL for id in range(len(vocabulary))]
    )
    writer.add_token_merges(tokenizer["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])
    for _, name, values in tensors:
        writer.add_tensor(name, values.astype(np.float16) if values.ndim == 2 else values)
    finish(writer)


@needs_llama_cpp
def test_a_copy_by_llama_cpp_has_only_the_noise_that_numpy_measures(scratch):
    folder, copy = download(SMOLLM), scratch / "q4_k_m.gguf"
    tensors = list(converted(gguf.MODEL_ARCH.LLAMA, folder))
    write_smollm_gguf(scratch / "f16.gguf", folder, tensors)
    run("llama-quantize", scratch / "f16.gguf", copy, "Q4_K_M", 2)

    assert alarms("check", copy, "--fail-on", "warning") == []
    document = quantloupe("compare", SMOLLM, copy, "--fail-on", "warning")
    assert document["skipped"] == document["findings"] == []
    assert causes(document) == {"identical", "noise"}

    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(copy).tensors}
    found = {tensor["name"]: tensor for tensor in document["tensors"]}
    assert len(found) == len(tensors) == len(stored) == 272
    for original, name, values in tensors:
        decoded = gguf.quants.dequantize(stored[name].data, stored[name].tensor_type)
        signal, noise = (np.square(each).sum(dtype=np.float64) for each in (values, decoded - values))
        expected = pytest.approx(10 * np.log10(signal / noise), abs=1e-3) if noise else None
        assert found[original]["other_names"] == [name]
        assert found[original]["results"][0]["sqnr_db"] == expected, name


CALIBRATION = (
    "The river rose for three days, and the ferry stayed at its mooring. On the fourth, a clerk counted "
    "112 sacks of barley, wrote the sum in his ledger, and asked who would pay for the delay. "
    "Nobody answered. Why does ice float? Water expands as it freezes, so it is less dense.\n\n"
    "def mean(values):\n    return sum(values) / len(values)\n\n"
)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """A folder with SmolLM2 in F16, and an imatrix of 256 tokens."""
    folder, original = tmp_path_factory.mktemp("calibrated"), download(SMOLLM)
    write_smollm_gguf(folder / "f16.gguf", original, converted(gguf.MODEL_ARCH.LLAMA, original))
    (folder / "text").write_text(8 * CALIBRATION)
    files = "-m", folder / "f16.gguf", "-f", folder / "text", "-o", folder / "imatrix.gguf"
    run("llama-imatrix", *files, "-c", 128, "-b", 128, "--chunks", 2, "-t", 1, "--no-ppl")
    yield folder
    shutil.rmtree(folder)


@needs_llama_cpp
@pytest.mark.parametrize("kind", ["Q4_K_M", "Q4_0", "IQ4_NL"])
def test_a_copy_made_with_an_imatrix_is_sound_until_it_is_damaged(kind, calibrated, scratch):
    copy = scratch / "copy.gguf"
    run("llama-quantize", "--imatrix", calibrated / "imatrix.gguf", calibrated / "f16.gguf", copy, kind, 2)
    document = quantloupe("compare", SMOLLM, copy, "--fail-on", "warning")
    assert causes(document) == {"identical", "noise", "moved-weights"}
    results = {tensor["name"]: tensor["results"][0] for tensor in document["tensors"]}
    for note in document["findings"]:
        assert f"keeps {results[note['tensor']]['sqnr_db']:.1f} dB as a whole" in note["message"]

    # These types have blocks of 32 that start with an F16 scale.
    reader = gguf.GGUFReader(copy, "r+")
    stored = {tensor.name: tensor for tensor in reader.tensors}

    def blocks(layer):
        tensor = stored[f"blk.{layer}.attn_q.weight"]
        return tensor.data.reshape(576, 18, -1)

    def scales(layer):
        return blocks(layer)[..., :2].view(np.float16)

    blocks(11)[100, 3] = 0
    blocks(12)[100, 3, 2:] = np.random.default_rng(0).integers(256, size=blocks(12).shape[-1] - 2)
    scales(13)[100, 3] *= 4
    scales(14)[100] *= 0.5
    scales(15)[:] *= 0.75
    reader.data.flush()
    command = [BINARY, "compare", SMOLLM, copy, "--include", "*.q_proj.*", "--json"]
    findings = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)["findings"]
    errors = {finding["tensor"] for finding in findings if finding["severity"] == "error"}
    assert errors == {f"model.layers.{layer}.self_attn.q_proj.weight" for layer in range(11, 16)}


@pytest.mark.parametrize(("name", "architecture"), [(GPT2, "gpt2"), (MINILM, "bert")])
def test_other_families_pair_with_the_names_of_the_gguf_package(name, architecture, scratch):
    tensors = list(converted(gguf.MODEL_ARCH[architecture.upper()], download(name)))
    writer = gguf.GGUFWriter(scratch / "f32.gguf", architecture)
    for _, stored, values in tensors:
        writer.add_tensor(stored, values)
    finish(writer)
    document = quantloupe("compare", name, scratch / "f32.gguf", "--fail-on", "warning")
    assert len(document["tensors"]) == len(tensors)
    assert causes(document) == {"identical"}
