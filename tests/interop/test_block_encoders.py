"""Our encoders of GGUF's block types on real weights, against ggml's decoders and its own encoders."""

from pathlib import Path

import gguf
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from support import ggml
from support.command_line import analyze, quantloupe
from support.tensor_files import load, save
from test_gguf import finish

pytestmark = ggml.needs_ggml

TYPES = ["q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]
ROWS = 96
# Those with rows of a multiple of 256. Some have inputs that are thousands of times larger than the others.
LAYERS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": [f"model.layers.{layer}.mlp.down_proj" for layer in (0, 11, 28)],
    "openai-community/gpt2": ["h.0.attn.c_attn", "h.2.mlp.c_proj", "h.5.attn.c_proj", "h.11.mlp.c_fc"],
}


def real_layers(folder):
    """The first rows of each layer, and the mean squares of its inputs."""
    for model, layers in LAYERS.items():
        files = Path(snapshot_download(model, allow_patterns=["model.safetensors", "*.json", "merges.txt"]))
        weights = load(files / "model.safetensors")
        path = folder / f"{model.split('/')[1]}.safetensors"
        quantloupe("calibrate", files, "--tokens", 128, "-o", path)
        squares = {name.removeprefix("transformer."): values for name, values in load(path).items()}
        for layer in layers:
            matrix = weights[f"{layer}.weight"].T if "gpt2" in model else weights[f"{layer}.weight"]
            yield np.ascontiguousarray(matrix[:ROWS], np.float32), squares[f"{layer}.weight.in_sq"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A GGUF of the layers, its importance file, and the layers by their names there."""
    folder = tmp_path_factory.mktemp("blocks")
    layers = {f"blk.{index}.ffn_up.weight": layer for index, layer in enumerate(real_layers(folder))}
    writer = gguf.GGUFWriter(folder / "model.gguf", "sample")
    for name, (matrix, _) in layers.items():
        writer.add_tensor(name, matrix)
    finish(writer)
    importance = {f"{name}.in_sq": squares for name, (_, squares) in layers.items()}
    return folder / "model.gguf", save(folder / "importance.safetensors", importance), layers


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("scheme", TYPES)
def test_ggml_decodes_what_analyze_measured_and_its_encoder_loses_more(sample, scheme, weighted, tmp_path):
    model, importance, layers = sample
    options = ["--importance", importance] if weighted else []
    quantloupe("quantize", model, "--scheme", scheme, "-o", tmp_path / "copy.gguf", *options)
    written = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "copy.gguf").tensors}
    measured = {entry["name"]: entry["results"][0] for entry in analyze(model, [scheme], *options)["tensors"]}

    for name, (matrix, squares) in layers.items():
        assert written[name].tensor_type.name == scheme.upper()
        ours = ggml.dequantize(scheme, written[name].data).astype(np.float64) - matrix
        assert measured[name]["mse"] == pytest.approx(np.mean(ours**2), rel=1e-5)
        assert measured[name]["max_abs_error"] == pytest.approx(np.abs(ours).max(), rel=1e-5)

        weights = squares if weighted else 1
        error = np.sum(weights * ours**2)
        if weighted:
            assert measured[name]["weighted_error"] == pytest.approx(error, rel=1e-5)
        blocks = ggml.quantize(scheme, matrix, squares if weighted else None)
        theirs = ggml.dequantize(scheme, blocks).astype(np.float64) - matrix
        assert error <= 1.02 * np.sum(weights * theirs**2), name
