"""The GGUFs that `quantize` writes, read by the gguf package and run by llama.cpp."""

import json
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, pre_tokenizers

from runnable_models import STRETCHED, load_model, logits_of, rope, tiny_model
from support.command_line import BINARY, quantloupe
from test_gguf import finish, needs_llama_cpp, run
from test_running_gguf import needs_llama_results
from tokenizer_cases import CORPUS, MARK, awkward_texts, trained

pytestmark = [needs_llama_cpp, needs_llama_results]

TYPES = ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]
FALLBACKS = {
    "q2_k": "q4_0",
    "q3_k": "q4_0",
    "q4_k": "q5_0",
    "q5_k": "q5_1",
    "q6_k": "q8_0",
    "iq4_xs": "iq4_nl",
}
PROMPT = " ".join(CORPUS.split()[:40])
ROWS = 3040  # More than any trained tokenizer has tokens.
TEMPLATE = "{% for message in messages %}{{ message.content }}\n{% endfor %}\n"
# A case of runnable_models, and its changes.
CASES = {
    "gpt2": ("gpt2", {}),
    "gpt2-untied": ("gpt2", {"tie_word_embeddings": False, "n_inner": 80}),
    "llama": ("llama", {}),
    "llama-biases": ("llama-biases", {}),
    "llama-linear": ("llama-linear", {}),
    "llama3": ("llama3", {}),
    "llama-yarn": ("llama-yarn", {}),
    "llama-yarn-with-gain": ("llama", rope("yarn", attention_factor=1.3, **STRETCHED)),
    "mistral": ("mistral", {"sliding_window": None, "head_dim": 24}),
    "qwen2": ("qwen2", {"use_sliding_window": False}),
    "qwen2-yarn": ("qwen2", {"use_sliding_window": False, **rope("yarn", **STRETCHED)}),
    "qwen3": ("qwen3", {}),
}


def save_model(folder, case="llama", tokenizer=None, **changes):
    base, settings = CASES[case]
    tiny_model(base, **{"vocab_size": ROWS, **settings, **changes}).save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer or trained("gpt-2"), encoding="utf-8")
    settings = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def write(model, path, scheme="keep", *options):
    report = quantloupe("quantize", model, "--scheme", scheme, "-o", path, *options)
    assert report["bytes"] == path.stat().st_size
    return report


def run_in_llama_cpp(path):
    """The ids of the prompt, and their logits."""
    results = path.with_name("results.gguf")
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-c", 256, "-t", 1, "-fit", "off", "--no-repack"]
    run("llama-results", "-m", path, "-o", results, "-p", PROMPT, *exact)
    found = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(results).tensors}
    ids = found["tokens"].reshape(1, -1)
    return ids, torch.from_numpy(found["logits"]).reshape(*ids.shape, -1)


def kl_of(original, copy):
    p, q = original.double().log_softmax(-1), copy.double().log_softmax(-1)
    return (p.exp() * (p - q)).sum(-1).mean().item()


def assert_no_alarm(*command):
    findings = quantloupe(*command)["findings"]
    assert [finding for finding in findings if finding["severity"] != "note"] == []


@pytest.mark.parametrize("case", CASES)
def test_a_conversion_has_the_logits_of_transformers(case, tmp_path):
    model, path = save_model(tmp_path / "model", case), tmp_path / "model.gguf"
    assert write(model, path)["findings"] == []
    ids, logits = run_in_llama_cpp(path)
    assert ids.size > 64  # Beyond the context that RoPE is stretched from.
    # ggml looks its GELU up in a table of F16 values.
    tolerance = 2e-2 if "gpt2" in case else 1e-3
    torch.testing.assert_close(logits, logits_of(load_model(model), ids), rtol=0, atol=tolerance)
    assert_no_alarm("check", path)
    assert_no_alarm("compare", model, path)


def test_a_quantized_checkpoint_is_decoded_first(tmp_path):
    model, packed = save_model(tmp_path / "model"), tmp_path / "packed"
    quantloupe("quantize", model, "--scheme", "int4:group32", "-o", packed)
    quantloupe("dequantize", packed, "-o", tmp_path / "plain")
    write(packed, tmp_path / "model.gguf")
    ids, logits = run_in_llama_cpp(tmp_path / "model.gguf")
    torch.testing.assert_close(logits, logits_of(load_model(tmp_path / "plain"), ids), rtol=0, atol=1e-3)


def refusal_of(model):
    words = [BINARY, "quantize", model, "--scheme", "q8_0", "-o", model.with_name("model.gguf")]
    result = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert result.returncode in (2, 3)
    return " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("case", "changes", "cause"),
    [
        ("qwen3", {"attention_bias": True}, "no place for model.layers.0.self_attn.k_proj.bias"),
        ("qwen2", {"head_dim": 32}, "head_dim"),
        ("qwen3", rope("llama3", low_freq_factor=1.0, high_freq_factor=4.0, **STRETCHED), "rope_type"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale of attention"),
    ],
)
def test_what_llama_cpp_would_compute_otherwise_is_refused(case, changes, cause, tmp_path):
    assert cause in refusal_of(save_model(tmp_path / "model", case, **changes))


def test_a_sliding_window_gets_a_warning(tmp_path):
    model = save_model(tmp_path / "model", "mistral", sliding_window=19)
    (finding,) = write(model, tmp_path / "model.gguf")["findings"]
    assert finding["severity"] == "warning"
    assert "beyond 19 tokens" in finding["message"]


def assert_tokenizes_alike(model, path, text):
    path.with_name("text.txt").write_bytes(text.encode())
    command = ["llama-tokenize", "-m", path, "-f", path.with_name("text.txt"), "--ids", "--no-escape"]
    ids = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout)
    assert ids == Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids


def awkward_text():
    """Without what docs/gguf.md lists as llama.cpp's own ways."""
    text = "".join(awkward_texts()[3:700]).replace("\x04", "") + "<|new|>end"
    return Tokenizer.from_str(trained("qwen2")).normalizer.normalize_str(text)


def as_from_sentencepiece(text):
    """With every merge that gives a token, as transformers converts a tokenizer.model."""
    document = json.loads(text)
    ids = document["model"]["vocab"]
    cuts = [
        (token[:at], token[at:]) for token in sorted(ids, key=ids.get)[259:] for at in range(1, len(token))
    ]
    document["model"]["merges"] = [pair for pair in cuts if pair[0] in ids and pair[1] in ids]
    return json.dumps(document)


def tokenizer_of(name):
    is_sentencepiece = name in ("llama2", "mistral", "no-prefix")
    text = trained({"smaug-bpe": "llama-bpe", "no-prefix": "mistral"}.get(name, name))
    tokenizer = Tokenizer.from_str(as_from_sentencepiece(text) if is_sentencepiece else text)
    if name == "smaug-bpe":
        tokenizer.model.ignore_merges = False
    if name == "no-prefix":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    tokenizer.add_special_tokens(["<|im_start|>", "<|endoftext|>", "<|new|>"])
    document = json.loads(tokenizer.to_str())
    document["added_tokens"].append({**document["added_tokens"][-1], "content": "<left>", "special": False})
    return json.dumps(document)


@pytest.mark.parametrize(
    "name",
    [
        "gpt-2",
        "smollm",
        "llama-bpe",
        "smaug-bpe",
        "qwen2",
        "qwen35",
        "tekken",
        "llama2",
        "mistral",
        "no-prefix",
    ],
)
def test_a_conversion_tokenizes_as_the_original(name, tmp_path):
    model, path = save_model(tmp_path / "model", tokenizer=tokenizer_of(name)), tmp_path / "model.gguf"
    findings = write(model, path)["findings"]
    assert [finding["severity"] for finding in findings] == (["note"] if name == "mistral" else [])
    text = awkward_text()
    if name == "tekken":
        text = text.encode("ascii", "ignore").decode()
    if name == "mistral":
        text = "A" + text.replace("<", MARK)
    assert_tokenizes_alike(model, path, text)


def test_merges_that_sentencepiece_would_not_have_get_a_warning(tmp_path):
    model = save_model(tmp_path / "model", tokenizer=trained("llama2"))
    (finding,) = write(model, tmp_path / "model.gguf")["findings"]
    assert "no such merge" in finding["message"]


@pytest.mark.parametrize("name", ["prefix-space", "fused-unknowns", "removed", "gemma3"])
def test_a_tokenizer_without_a_name_in_llama_cpp_is_refused(name, tmp_path):
    model = save_model(tmp_path / "model", tokenizer=trained(name))
    assert "convert_hf_to_gguf.py" in refusal_of(model)


def test_special_tokens_and_the_chat_template(tmp_path):
    model = save_model(tmp_path / "model", tokenizer=tokenizer_of("qwen2"))
    start = Tokenizer.from_file(str(model / "tokenizer.json")).token_to_id("<|im_start|>")
    (model / "generation_config.json").write_text(json.dumps({"eos_token_id": [2, start]}))
    write(model, tmp_path / "model.gguf")
    fields = gguf.GGUFReader(tmp_path / "model.gguf").fields
    ids = [fields[f"tokenizer.ggml.{kind}_token_id"].contents() for kind in ("bos", "eos", "eot")]
    assert ids == [1, 2, start]
    assert fields["tokenizer.chat_template"].contents() == TEMPLATE
    tokens, kinds = (fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "token_type"))
    expected = {"a": "NORMAL", "<|im_start|>": "CONTROL", "<|new|>": "CONTROL", "<left>": "USER_DEFINED"}
    expected[f"[PAD{ROWS - 1}]"] = "UNUSED"
    assert {token: gguf.TokenType(kinds[tokens.index(token)]).name for token in expected} == expected


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A Llama whose down projections need the fallback types, its conversion, and its importance."""
    folder = tmp_path_factory.mktemp("wide")
    sizes = {"hidden_size": 256, "num_hidden_layers": 1, "tie_word_embeddings": False}
    model = save_model(folder / "model", **sizes)
    write(model, folder / "f32.gguf")
    ids, _ = run_in_llama_cpp(folder / "f32.gguf")
    np.save(folder / "ids.npy", ids)
    quantloupe("calibrate", model, "-o", folder / "importance.safetensors", "--token-ids", folder / "ids.npy")
    return folder


def types_in(path):
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


@pytest.mark.parametrize("scheme", TYPES)
def test_llama_cpp_runs_each_type_as_evaluate_simulates_it(scheme, wide, tmp_path):
    model, path = wide / "model", tmp_path / "model.gguf"
    importance = ["--importance", wide / "importance.safetensors"]
    write(model, path, scheme, *importance)
    ids, logits = run_in_llama_cpp(path)
    simulated = ["--scheme", scheme, *importance]
    results = quantloupe("evaluate", model, path, *simulated, "--token-ids", wide / "ids.npy")["results"]
    assert results[-1]["kl"]["mean"] == pytest.approx(results[0]["kl"]["mean"], rel=1e-4)
    assert results[-1]["bytes"] == path.stat().st_size
    # llama.cpp also rounds the activations to 8 bits.
    theirs = kl_of(logits_of(load_model(model), ids), logits)
    assert theirs == pytest.approx(results[0]["kl"]["mean"], rel=0.15, abs=5e-3)
    assert_no_alarm("check", path)
    assert_no_alarm("compare", model, path)

    expected = {name: "F32" if "norm" in name else scheme.upper() for name in types_in(wide / "f32.gguf")}
    expected["output.weight"] = "Q8_0" if scheme == "q8_0" else "Q6_K"
    expected["blk.0.ffn_down.weight"] = FALLBACKS.get(scheme, scheme).upper()
    assert types_in(path) == expected


def raw_fields(path):
    fields = gguf.GGUFReader(path).fields.items()
    return [(key, b"".join(map(bytes, field.parts))) for key, field in fields if not key.startswith("GGUF.")]


def write_unusual_gguf(path):
    writer = gguf.GGUFWriter(path, "unheard-of")
    writer.add_custom_alignment(128)
    writer.add_file_type(1)
    writer.add_string("quantize.imatrix.file", "old.dat")
    writer.add_string("long", "\u00e9\0" * 50_000)
    writer.add_array("many", [str(number) for number in range(1000)])
    for kind in (
        "uint8",
        "int8",
        "uint16",
        "int16",
        "int32",
        "uint64",
        "int64",
        "float32",
        "float64",
        "bool",
    ):
        getattr(writer, f"add_{kind}")(kind, 1)
    generator = np.random.default_rng(0)
    shapes = {
        "blk.10.ffn_up_exps.weight": (3, 5, 256),
        "blk.2.ffn_gate_inp.weight": (3, 256),
        "blk.2.attn_k_b.weight": (2, 8, 32),
        "blk.2.ssm_conv1d.weight": (8, 32),
        "blk.2.odd.weight": (7, 33),
        "blk.2.ssm_a": (4, 256),
        "blk.2.ffn_gate_inp_shexp.weight": (1, 256),
        "position_embd.weight": (4, 256),
        "blk.2.attn_q.weight": (4, 256),
    }
    for name, shape in shapes.items():
        writer.add_tensor(name, generator.normal(size=shape).astype(np.float32))
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for name in ("blk.1.kept.weight", "blk.1.again.weight"):
        writer.add_tensor(name, gguf.quants.quantize(generator.normal(size=(3, 256)), q8_0), raw_dtype=q8_0)
    writer.add_tensor("table.weight", np.arange(512, dtype=np.int32).reshape(2, 256))
    finish(writer)


def test_a_gguf_keeps_its_metadata_its_order_and_its_kept_bytes(tmp_path):
    source, path = tmp_path / "in.gguf", tmp_path / "out.gguf"
    write_unusual_gguf(source)
    report = write(source, path, "q4_k", "--rule", "*.kept.*=keep")
    assert {finding["code"] for finding in report["findings"]} == {"does-not-fit", "requantized"}
    stale = ("general.file_type", "quantize.imatrix.file")
    assert raw_fields(path)[:-3] == [field for field in raw_fields(source) if field[0] not in stale]
    written = gguf.GGUFReader(path)
    assert written.fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q4_K_S
    assert written.fields["quantloupe.search"].contents() == "standard"

    changed = {}
    for before, after in zip(gguf.GGUFReader(source).tensors, written.tensors, strict=True):
        assert (after.name, list(after.shape), after.data_offset % 128) == (
            before.name,
            list(before.shape),
            0,
        )
        if after.tensor_type == before.tensor_type:
            assert after.data.tobytes() == before.data.tobytes()
            continue
        changed[after.name.split(".")[2]] = after.tensor_type.name
        old, new = (gguf.quants.dequantize(tensor.data, tensor.tensor_type) for tensor in (before, after))
        assert np.linalg.norm(new - old) < 0.1 * np.linalg.norm(old)
    assert changed == {
        "ffn_up_exps": "Q4_K",
        "attn_k_b": "Q5_0",
        "odd": "F16",
        "attn_q": "Q4_K",
        "again": "Q4_K",
    }


def test_a_split_gguf_gives_the_same_file(wide, tmp_path):
    split = ["--split-max-tensors", 4, "--no-tensor-first-split"]
    run("llama-gguf-split", *split, wide / "f32.gguf", tmp_path / "part")
    write(min(tmp_path.glob("part-*")), tmp_path / "merged.gguf", "q8_0")
    write(wide / "model", tmp_path / "direct.gguf", "q8_0")
    assert (tmp_path / "merged.gguf").read_bytes() == (tmp_path / "direct.gguf").read_bytes()


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_real_models(name, tmp_path):
    model = Path(snapshot_download(name, allow_patterns=["model.safetensors", "*.json", "merges.txt"]))
    path, loaded = tmp_path / "model.gguf", load_model(model)
    assert write(model, path)["findings"] == []
    assert_tokenizes_alike(model, path, awkward_text())
    ids, logits = run_in_llama_cpp(path)
    expected = logits_of(loaded, ids)
    assert kl_of(expected, logits) < 2e-4  # With BF16 weights, llama.cpp rounds the activations to BF16.
    assert_no_alarm("check", path)

    write(model, path, "q8_0", "--force")
    assert kl_of(expected, run_in_llama_cpp(path)[1]) < 0.02
    assert_no_alarm("compare", model, path)
