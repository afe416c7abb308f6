"""Error feedback: what it gains in each layer's output, as PyTorch measures that on the written values."""

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from runnable_models import load_model, logits_of
from support.command_line import analyze, quantloupe

DOWN = "model.layers.2.mlp.down_proj.weight"  # It has two spans of inputs.
SCHEMES = ["int4:group32:search", "int3:group64:asym:search", "q4_k", "q3_k", "q5_0", "q4_1", "iq4_xs"]


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """The folder with the demo and its two importance files, and the inputs of DOWN."""
    folder = tmp_path_factory.mktemp("feedback")
    quantloupe("dequantize", "demo", "-o", folder / "model")
    words = ["calibrate", folder / "model", "--tokens", 1024]
    quantloupe(*words, "-o", folder / "plain", "--save-token-ids", folder / "ids.npy")
    quantloupe(*words, "-o", folder / "feedback", "--feedback")
    model, inputs = load_model(folder / "model"), []
    model.model.layers[2].mlp.down_proj.register_forward_hook(lambda _, given, __: inputs.append(given[0]))
    logits_of(model, np.load(folder / "ids.npy"))
    return folder, inputs[0].flatten(0, 1).double()


def written_values(folder, scheme, importance, output):
    is_gguf = ":" not in scheme
    output = output / (importance + (".gguf" if is_gguf else ""))
    quantloupe(
        "quantize",
        folder / "model",
        "--rule",
        f"{DOWN}={scheme}",
        "--importance",
        folder / importance,
        "-o",
        output,
    )
    quantloupe("compare", folder / "model", output, "--fail-on", "warning")
    if is_gguf:
        tensor = next(
            each for each in gguf.GGUFReader(output).tensors if each.name == "blk.2.ffn_down.weight"
        )
        return torch.from_numpy(gguf.quants.dequantize(tensor.data, tensor.tensor_type)).double()
    quantloupe("dequantize", output, "--dtype", "f32", "-o", output.with_suffix(".f32"))
    return load_file(output.with_suffix(".f32") / "model.safetensors")[DOWN].double()


@pytest.mark.parametrize("scheme", SCHEMES)
def test_feedback_lowers_the_error_in_the_output_by_what_analyze_says(scheme, calibrated, tmp_path):
    folder, inputs = calibrated
    original = load_file(folder / "model/model.safetensors")[DOWN].double()
    errors = {
        name: written_values(folder, scheme, name, tmp_path) - original for name in ("plain", "feedback")
    }
    rows = load_file(folder / "plain")[f"{DOWN}.out_sq"].double()
    harm = {name: ((inputs @ error.T).square().mean(0) @ rows).item() for name, error in errors.items()}
    assert harm["feedback"] < 0.85 * harm["plain"]

    document = analyze(folder / "model", [scheme], "--include", DOWN, "--importance", folder / "feedback")
    result = document["tensors"][0]["results"][0]
    assert result["mse"] == pytest.approx(errors["feedback"].square().mean().item(), rel=1e-5)
    # The table counts inputs as a little less correlated than they were.
    assert harm["feedback"] < result["weighted_error"] < 1.5 * harm["feedback"]


@pytest.mark.parametrize("scheme", ["int4:group32:search", "q4_k"])
def test_a_simulated_scheme_has_feedback_as_the_written_copy_does(scheme, calibrated, tmp_path):
    folder, _ = calibrated
    model, importance = folder / "model", ["--importance", folder / "feedback"]
    copy = tmp_path / ("copy" if ":" in scheme else "copy.gguf")
    quantloupe("quantize", model, "--scheme", scheme, *importance, "-o", copy, "--threads", 1)
    written, simulated = quantloupe("evaluate", model, copy, "--scheme", scheme, *importance, "--tokens", 64)[
        "results"
    ]
    assert simulated["kl"]["mean"] == pytest.approx(written["kl"]["mean"], rel=1e-3)
