"""Token ids against those of the tokenizers library, of transformers and of llama.cpp."""

import json
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from support.command_line import BINARY
from tokenizer_cases import BYTE_LEVEL, CORPUS, PIPELINES, awkward_texts, trained, with_added_tokens

DRIVER = BINARY.parents[1] / "tests/tokens_driver"
REAL_MODELS = {"openai-community/gpt2": "gpt-2", "HuggingFaceTB/SmolLM2-135M-Instruct": "smollm"}
WEIGHT = np.ones((2, 32), np.float32)

needs_llama_tokenize = pytest.mark.skipif(
    not shutil.which("llama-tokenize"), reason="llama.cpp's programs are not on PATH"
)


def our_tokens(model, texts):
    path = model.with_name("texts.json")
    path.write_text(json.dumps(texts))
    run = subprocess.run([DRIVER, model, path], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def folder_with(tokenizer_json, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    save_file({"weight": WEIGHT}, folder / "model.safetensors")
    (folder / "tokenizer.json").write_text(tokenizer_json, encoding="utf-8")
    return folder


def assert_same_as_the_library(tokenizer_json, texts, tmp_path):
    ours = our_tokens(folder_with(tokenizer_json, tmp_path), texts)
    tokenizer = Tokenizer.from_str(tokenizer_json)
    for text, ids in zip(texts, ours["ids"], strict=True):
        assert ids == tokenizer.encode(text, add_special_tokens=False).ids, ascii(text[:300])
    return ours


def real_tokenizer(model):
    return Path(hf_hub_download(model, "tokenizer.json")).read_text(encoding="utf-8")


@pytest.mark.parametrize("model", REAL_MODELS)
def test_real_tokenizers(model, tmp_path):
    ours = assert_same_as_the_library(real_tokenizer(model), awkward_texts(), tmp_path)
    assert ours["bos"] is None
    assert ours["decoded"][awkward_texts().index(CORPUS)] == CORPUS


@pytest.mark.parametrize("name", PIPELINES)
def test_each_pipeline(name, tmp_path):
    assert_same_as_the_library(with_added_tokens(trained(name)), awkward_texts(), tmp_path)


def test_byte_fallback_decodes_to_the_text(tmp_path):
    assert our_tokens(folder_with(trained("gemma3"), tmp_path), [CORPUS])["decoded"] == [CORPUS]


@pytest.mark.parametrize("name", ["qwen2", "llama2"])
def test_very_long_words(name, tmp_path):
    """Quadratic time would run into the driver's timeout."""
    texts = ["the" * 100_000, " " * 300_000 + "x", "a" + "\u0307\u0323" * 75_000, "a " * 150_000]
    assert_same_as_the_library(trained(name), texts, tmp_path)


@pytest.mark.parametrize("adds_bos", [None, False, True])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("llama2", "LlamaTokenizer"),
        ("gemma3", "GemmaTokenizer"),
        ("llama-bpe", "PreTrainedTokenizerFast"),
        ("deepseek-v3", "LlamaTokenizerFast"),
        ("qwen2", "Qwen2Tokenizer"),
    ],
)
def test_bos_is_what_transformers_adds(name, kind, adds_bos, tmp_path):
    folder = folder_with(trained(name), tmp_path)
    settings = {"tokenizer_class": kind, "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    if adds_bos is not None:
        settings["add_bos_token"] = adds_bos
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    theirs = AutoTokenizer.from_pretrained(folder)
    expected = theirs.bos_token_id if theirs.encode("a")[0] == theirs.bos_token_id else None
    assert our_tokens(folder, [])["bos"] == expected


def start_gguf(path, kind, tokens, types):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(kind)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_tensor("weight", WEIGHT)
    return writer


def assert_same_as_llama_cpp(writer, path, is_ascii=False):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    # llama.cpp takes the first for a special token, whatever its type. SmolLM2 has no token for the second,
    # and llama.cpp drops such a byte after the merges, where the tokenizers library drops it before.
    text = "".join(awkward_texts()[3:700]).replace("<|endoftext|>", "").replace("\x04", "") + "end"
    if is_ascii:
        text = text.encode("ascii", "ignore").decode()
    path.with_name("text.txt").write_bytes(text.encode())
    command = ["llama-tokenize", "-m", path, "-f", path.with_name("text.txt"), "--ids", "--no-escape"]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout)
    ours = our_tokens(path, [text])
    assert ([] if ours["bos"] is None else [ours["bos"]]) + ours["ids"][0] == theirs


def tokens_in_order(tokenizer_json):
    vocabulary = Tokenizer.from_str(tokenizer_json).get_vocab()
    return sorted(vocabulary, key=vocabulary.get)


@needs_llama_tokenize
@pytest.mark.parametrize("name", [*BYTE_LEVEL, *REAL_MODELS])
def test_byte_level_gguf(name, tmp_path):
    text = real_tokenizer(name) if name in REAL_MODELS else trained(name)
    document, tokens, path = json.loads(text), tokens_in_order(text), tmp_path / "model.gguf"
    added = {token["content"] for token in document["added_tokens"]}
    types = [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]
    writer = start_gguf(path, "gpt2", tokens, types)
    writer.add_tokenizer_pre(REAL_MODELS.get(name, name))
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in document["model"]["merges"]]
    )
    # llama.cpp's form of Tekken's pattern knows the case of ASCII letters only.
    assert_same_as_llama_cpp(writer, path, is_ascii=name == "tekken")


@needs_llama_tokenize
@pytest.mark.parametrize("has_prefix", [None, False])
def test_sentencepiece_gguf(has_prefix, tmp_path):
    tokens, path = [*tokens_in_order(trained("llama2")), "  ", "Привет "], tmp_path / "model.gguf"
    kinds = gguf.TokenType
    types = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256
    types += [kinds.NORMAL] * (len(tokens) - len(types) - 2) + [kinds.USER_DEFINED] * 2
    writer = start_gguf(path, "llama", tokens, types)
    writer.add_token_scores([float(-(place // 3)) for place in range(len(tokens))])  # With ties.
    if has_prefix is not None:
        writer.add_add_space_prefix(has_prefix)
        writer.add_add_bos_token(False)
    assert_same_as_llama_cpp(writer, path)
