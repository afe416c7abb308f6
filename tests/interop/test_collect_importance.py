"""resources/collect_importance.py on tiny models, against a direct computation and against llama-imatrix."""

import string

import gguf
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import collect_importance
from support.command_line import analyze
from support.tensor_files import load
from test_gguf import finish, needs_llama_cpp, run
from test_importance import errors_of, expected

CONTEXT = 32
LETTERS = string.ascii_lowercase
TEXT = "".join(np.random.default_rng(0).choice(list(LETTERS), 2 * CONTEXT))
VOCABULARY = [*LETTERS, "\u010a", "<s>", "<t>", "<u>", "<v>", "</s>"]
SIZES = {"vocab_size": len(VOCABULARY), "initializer_range": 0.2, "bos_token_id": 27, "eos_token_id": 31}
LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-5,
    **SIZES,
}
CONFIGS = {
    "llama": transformers.LlamaConfig(**LLAMA, tie_word_embeddings=True),
    "gpt2": transformers.GPT2Config(n_embd=32, n_layer=2, n_head=2, **SIZES),
    "mixtral": transformers.MixtralConfig(**LLAMA, num_local_experts=4, rope_theta=10000),
}


def collected(family, folder, *options):
    """A tiny model, saved in the folder with the importance file of TEXT, a token to a letter."""
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(CONFIGS[family]).eval()
    model.save_pretrained(folder)
    if family == "gpt2":  # The published GPT-2 has no prefix.
        tensors = load_file(folder / "model.safetensors")
        save_file(
            {k.removeprefix("transformer."): v.clone() for k, v in tensors.items()},
            folder / "model.safetensors",
        )
    ids = {token: index for index, token in enumerate(VOCABULARY)}
    transformers.GPT2Tokenizer(ids, [], bos_token="<s>", eos_token="</s>", unk_token="</s>").save_pretrained(
        folder
    )
    (folder / "text").write_text(TEXT)
    words = [
        folder,
        folder / "text",
        "-o",
        folder / "importance",
        "--context",
        CONTEXT,
        "--device",
        "cpu",
        *options,
    ]
    collect_importance.main([*map(str, words)])
    return model, load_file(folder / "importance")


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_agrees_with_a_direct_computation(family, tmp_path):
    model, arrays = collected(family, tmp_path)
    seen = []
    for name, layer in model.named_modules():
        if type(layer).__name__ in ("Linear", "Conv1D") and name != "lm_head":
            stored = name.removeprefix("transformer.") + ".weight"
            layer.register_forward_hook(lambda _, x, y, stored=stored: seen.append((stored, x[0], y)))
    torch.manual_seed(0)
    loss = 0
    for ids in torch.tensor([LETTERS.index(letter) for letter in TEXT]).reshape(2, 1, CONTEXT):
        odds = model(ids).logits[0].softmax(-1)
        loss -= odds.gather(1, torch.multinomial(odds, 1)).log().sum()
    truth = {}
    for (name, x, _), gradient in zip(seen, torch.autograd.grad(loss, [y for *_, y in seen]), strict=True):
        for key, values in (f"{name}.in_sq", x), (f"{name}.out_sq", gradient):
            truth[key] = truth.get(key, 0) + (values[0] ** 2).mean(0) / 2
    torch.testing.assert_close(arrays, truth, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("family", CONFIGS)
def test_covers_each_linear_weight_by_its_stored_name(family, tmp_path):
    _, arrays = collected(family, tmp_path)
    errors = errors_of(
        analyze(tmp_path / "model.safetensors", ["fp8"], "--importance", tmp_path / "importance")
    )
    linear = {name for name in errors if not any(word in name for word in ("embed", "wte", "wpe"))}
    assert set(arrays) == {f"{name}.{suffix}" for name in linear for suffix in ("in_sq", "out_sq")}
    assert all(errors[name] > 0 for name in linear)


def write_gguf(path, tensors, experts):
    """As llama.cpp's converter does. Returns the GGUF name and the expert of each tensor."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(2)
    writer.add_context_length(512)
    writer.add_embedding_length(64)
    writer.add_feed_forward_length(96)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    if experts:
        writer.add_expert_count(experts)
        writer.add_expert_used_count(2)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(VOCABULARY)
    writer.add_token_merges(["<u> <v>"])
    writer.add_bos_token_id(27)
    writer.add_eos_token_id(31)
    writer.add_add_bos_token(False)
    names, places, stacks = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2), {}, {}
    for original, values in sorted(tensors.items()):
        words = original.split(".")
        expert = int(words.pop(5)) if "experts" in words else 0
        name = names.get_name(".".join(words), [".weight"])
        if words[-2] in ("q_proj", "k_proj"):
            values = values.reshape(2, 32, 64).swapaxes(0, 1).reshape(64, 64)
        places[original] = name, expert
        stacks.setdefault(name, []).append(values)
    for name, stack in stacks.items():
        writer.add_tensor(name, np.stack(stack) if "_exps" in name else stack[0])
    finish(writer)
    return places


@needs_llama_cpp
@pytest.mark.parametrize(("family", "experts"), [("llama", 0), ("mixtral", 4)])
def test_a_real_imatrix_says_the_same(family, experts, tmp_path):
    _, arrays = collected(family, tmp_path, "--inputs-only")
    assert all(key.endswith(".in_sq") for key in arrays)
    model = tmp_path / "model.safetensors"
    tensors = load(model)
    places = write_gguf(tmp_path / "converted", tensors, experts)
    for kind in "gguf", "dat":
        files = "-m", tmp_path / "converted", "-f", tmp_path / "text", "-o", tmp_path / f"imatrix.{kind}"
        run(
            "llama-imatrix",
            *files,
            "--output-format",
            kind,
            "-c",
            CONTEXT,
            "-b",
            CONTEXT,
            "-t",
            1,
            "--no-ppl",
        )

    stored = {array.name: array.data for array in gguf.GGUFReader(tmp_path / "imatrix.gguf").tensors}
    truth = {}
    for original, (name, expert) in places.items():
        if f"{name}.counts" in stored:
            counts = stored[f"{name}.counts"].reshape(-1, 1)
            means = (stored[f"{name}.in_sum2"].reshape(len(counts), -1) / counts)[expert]
            np.testing.assert_allclose(arrays[f"{original}.in_sq"], means, rtol=0.03)
            truth[original] = expected(tensors[original], "q4_0", means)
    assert len(truth) == (34 if experts else 14)
    for kind in "gguf", "dat":
        errors = errors_of(analyze(model, ["q4_0"], "--importance", tmp_path / f"imatrix.{kind}"))
        assert {name: error for name, error in errors.items() if error} == truth
