"""`evaluate` and `calibrate` against transformers and autograd, on tiny models and on real ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

import collect_importance
from runnable_models import CASES, figures_of, load_model, logits_of, our_logits, random_ids, tiny_model
from support.command_line import quantloupe

REAL_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]


def saved(case, folder, **changes):
    tiny_model(case, **changes).save_pretrained(folder / "model")
    np.save(folder / "ids.npy", random_ids())
    return folder / "model"


def evaluate(folder, *words):
    return quantloupe("evaluate", *words, "--token-ids", folder / "ids.npy")


def noisy_copy(model, folder, share):
    shutil.copytree(model, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.manual_seed(1)
    tensors = load_file(model / "model.safetensors")
    noisy = {name: values * (1 + share * torch.randn(values.shape)) for name, values in tensors.items()}
    save_file(noisy, folder / "model.safetensors", {"format": "pt"})
    return folder


def assert_figures(document, original, copy, ids):
    expected, result = figures_of(logits_of(original, ids), logits_of(copy, ids), ids), document["results"][0]
    assert result["kl"] == pytest.approx(expected["kl"], rel=0.01)
    assert result["top1_agreement"] == pytest.approx(expected["top1_agreement"], abs=1.5 / ids.size)
    assert result["perplexity"] == pytest.approx(expected["perplexity"], rel=1e-4)
    assert document["reference"]["perplexity"] == pytest.approx(expected["reference_perplexity"], rel=1e-4)


def factors_of_sum(products):
    """The rows and columns whose product has the same totals as the sum of these products."""
    rows = sum(row * col.sum() for row, col in products)
    return rows, sum(col * row.sum() for row, col in products) / rows.sum()


def importance_by_autograd(model, folder, ids, labels):
    """The script's arrays, and the embedding's as a list of products of rows and columns."""
    model.requires_grad_(False).set_experts_implementation("eager")
    recorder = collect_importance.Recorder(model)
    embedded = []
    model.get_input_embeddings().register_forward_hook(
        lambda _, __, output: embedded.append(output.requires_grad_()) or output.clone()
    )
    hidden = []
    model.get_output_embeddings().register_forward_hook(
        lambda _, inputs, __: hidden.append(inputs[0].detach())
    )
    with recorder:
        logits = model(torch.from_numpy(ids).long(), use_cache=False).logits.flatten(0, 1)
    logits.retain_grad()
    torch.nn.functional.cross_entropy(
        logits, torch.from_numpy(labels).long().flatten(), reduction="sum"
    ).backward()

    def mean_squares(values):
        return values.flatten(0, -2).double().square().mean(0)

    frequencies = torch.from_numpy(np.bincount(ids.ravel(), minlength=logits.shape[1]) / ids.size)
    scale = float(getattr(model.get_input_embeddings(), "embed_scale", 1))
    uses = [(frequencies, mean_squares(embedded[0].grad * scale))]
    if model.get_output_embeddings().weight is model.get_input_embeddings().weight:
        uses.append((mean_squares(logits.grad), mean_squares(hidden[0])))
    stored = collect_importance.stored_names(str(folder))
    return collect_importance.as_stored(recorder.means(ids.size), stored, model.base_model_prefix), uses


def assert_close(found, expected, name):
    """Each value within 1e-3 of its own size, but for those far below the array's mean."""
    torch.testing.assert_close(
        found.double(), expected.double(), rtol=1e-3, atol=1e-5 * expected.mean().item(), msg=name
    )


def assert_importance(model, folder, ids, dtype=torch.float32):
    words = ["--token-ids", folder / "ids.npy", "--save-labels", folder / "labels.npy"]
    quantloupe("calibrate", model, "-o", folder / "importance.safetensors", *words)
    ours = load_file(folder / "importance.safetensors")
    labels = np.load(folder / "labels.npy")
    expected, uses = importance_by_autograd(load_model(model).to(dtype), model, ids, labels)
    assert len(expected) >= 16
    for name, values in expected.items():
        assert_close(ours.pop(name), values, name)
    table = next(name for name in ours if "embed_tokens" in name or "wte" in name).rsplit(".", 1)[0]
    found = factors_of_sum([(ours.pop(f"{table}.out_sq").double(), ours.pop(f"{table}.in_sq").double())])
    for ours_side, expected_side in zip(found, factors_of_sum(uses), strict=True):
        assert_close(ours_side, expected_side, table)
    assert all("wpe" in name for name in ours)


@pytest.mark.parametrize("case", CASES)
def test_a_tiny_model_runs_as_in_transformers(case, tmp_path):
    model, ids = saved(case, tmp_path), random_ids()
    original = load_model(model)
    torch.testing.assert_close(our_logits(model, ids, tmp_path), logits_of(original, ids), rtol=0, atol=1e-4)
    copy = noisy_copy(model, tmp_path / "copy", 0.03)
    assert_figures(evaluate(tmp_path, model, copy), original, load_model(copy), ids)
    assert_importance(model, tmp_path, ids)


@pytest.mark.parametrize("name", REAL_MODELS)
def test_a_real_model_runs_as_in_transformers(name, tmp_path):
    model = Path(snapshot_download(name, allow_patterns=["model.safetensors", "*.json", "merges.txt"]))
    copy = noisy_copy(model, tmp_path / "copy", 0.03)
    document = quantloupe(
        "evaluate", model, copy, "--tokens", 256, "--context", 128, "--save-token-ids", tmp_path / "ids.npy"
    )
    ids, original = np.load(tmp_path / "ids.npy"), load_model(model)
    assert_figures(document, original, load_model(copy), ids)
    expected = logits_of(original, ids)
    # F32 itself is no more exact than this: GPT-2's logits pass 300.
    assert (our_logits(model, ids, tmp_path) - expected).abs().max() < 1e-5 * expected.abs().max()
    # Autograd in F32 is itself 2% off on some of GPT-2's channels.
    assert_importance(model, tmp_path, ids, torch.float64)


def test_stacked_experts_run_as_separate_ones_do(tmp_path):
    model, ids = saved("qwen3_moe", tmp_path), random_ids()
    stacked = tmp_path / "stacked"
    tiny_model("qwen3_moe").save_pretrained(stacked, save_original_format=False)
    assert "model.layers.0.mlp.experts.gate_up_proj" in load_file(stacked / "model.safetensors")
    assert evaluate(tmp_path, model, stacked)["results"][0]["kl"]["max"] < 1e-6
    assert_importance(stacked, tmp_path, ids)


def test_an_expert_that_no_token_reaches_counts_as_a_usual_one(tmp_path):
    model, ids = saved("qwen3_moe", tmp_path, num_experts=32), random_ids(1, 8)
    np.save(tmp_path / "ids.npy", ids)
    assert_importance(model, tmp_path, ids)


def test_labels_are_drawn_from_the_model(tmp_path):
    model, ids = saved("llama", tmp_path), random_ids(40)
    np.save(tmp_path / "ids.npy", ids)
    assert_importance(model, tmp_path, ids)  # This takes more than one batch, too.
    logs = logits_of(load_model(model), ids).log_softmax(-1)
    drawn = logs.gather(2, torch.from_numpy(np.load(tmp_path / "labels.npy")).long()[..., None])
    assert abs(drawn.mean() - (logs.exp() * logs).sum(-1).mean()) < 4 * drawn.std() / ids.size**0.5


def test_the_error_after_each_layer(tmp_path):
    model, ids = saved("llama", tmp_path), random_ids()
    copy = noisy_copy(model, tmp_path / "copy", 0.03)
    states = []
    for folder in (model, copy):
        loaded = load_model(folder)
        for layer in loaded.model.layers:
            layer.register_forward_hook(lambda _, __, output: states.append(output))
        logits_of(loaded, ids)
    expected = [((b - a).norm() / a.norm()).item() for a, b in zip(states[:2], states[2:], strict=True)]
    layers = evaluate(tmp_path, model, copy)["results"][0]["layers"]
    assert [layer["relative_error"] for layer in layers] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("case", ["gpt2", "qwen3_5_moe_text", "deepseek_v3"])
def test_no_result_depends_on_threads(case, tmp_path):
    model = saved(case, tmp_path)
    np.save(tmp_path / "ids.npy", random_ids(8))
    results = set()
    for threads in (1, 2, 5):
        words = ["--token-ids", tmp_path / "ids.npy", "--threads", threads]
        quantloupe("calibrate", model, "-o", tmp_path / "importance.safetensors", "--force", *words)
        document = quantloupe("evaluate", model, "--scheme", "nvfp4", "--activations", "int8:tensor", *words)
        results.add((json.dumps(document["results"]), (tmp_path / "importance.safetensors").read_bytes()))
    assert len(results) == 1


WIDE = {"hidden_size": 128, "intermediate_size": 2304, "head_dim": 64}  # More than one slab of rows.


@pytest.mark.parametrize(
    ("case", "scheme"),
    [
        *[("llama", scheme) for scheme in ("fp8", "e4m3:tensor", "e4m3:tensor:search", "int8:channel")],
        *[("llama", scheme) for scheme in ("int4:group32:scale=bf16", "int4:group64:asym:search", "nvfp4")],
        *[("stacked", scheme) for scheme in ("fp8", "e4m3:tensor", "int4:group32:search")],
    ],
)
def test_a_simulated_scheme_is_the_copy_that_quantize_writes(case, scheme, tmp_path):
    if case == "stacked":
        model = saved("llama", tmp_path).with_name("stacked")
        tiny_model("qwen3_moe", **WIDE, moe_intermediate_size=128).save_pretrained(
            model, save_original_format=False
        )
    else:
        model = saved(case, tmp_path, **WIDE)
    importance = []
    if "search" in scheme:
        importance = ["--importance", tmp_path / "importance.safetensors"]
        quantloupe("calibrate", model, "-o", importance[1], "--token-ids", tmp_path / "ids.npy")
    quantloupe("quantize", model, "--scheme", scheme, "-o", tmp_path / "copy", *importance)
    written, simulated = evaluate(tmp_path, model, tmp_path / "copy", "--scheme", scheme, *importance)[
        "results"
    ]
    assert written["kl"]["mean"] > 1e-6
    assert simulated["kl"]["mean"] == pytest.approx(
        written["kl"]["mean"], rel=0.01 if scheme == "nvfp4" else 1e-6
    )
    assert simulated["bytes"] == written["bytes"]
    assert simulated["bits_per_weight"] == pytest.approx(written["bits_per_weight"], rel=0.002)

    quantloupe("dequantize", tmp_path / "copy", "--dtype", "f32", "-o", tmp_path / "plain")
    document = evaluate(tmp_path, model, "--scheme", scheme, "--activations", "none", *importance)
    assert_figures(document, load_model(model), load_model(tmp_path / "plain"), random_ids())
