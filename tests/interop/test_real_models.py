"""Published models, opened by name from the Hugging Face cache, against the oracle on every matrix."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from expectations import PRESETS, assert_none, check_scheme, check_values
from support.command_line import analyze
from support.tensor_files import load

SCHEMES = [*PRESETS, "int8:channel", "int4:group128"]
# Each model's Conv1D weights, which are stored with inputs as rows.
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": (),
    "openai-community/gpt2": (".c_attn.weight", ".c_proj.weight", ".c_fc.weight"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    name = request.param
    hf_hub_download(name, "config.json")
    tensors = load(Path(hf_hub_download(name, "model.safetensors")))
    matrices = {key: value for key, value in tensors.items() if value.ndim >= 2 and value.dtype.kind == "f"}
    return name, analyze(name, SCHEMES), matrices, tensors.keys() - matrices.keys()


def test_every_tensor_is_analysed_or_skipped(model):
    _, document, matrices, others = model
    assert_none(check_values([document], matrices))
    assert {entry["name"] for entry in document["skipped"]} == others


@pytest.mark.parametrize("scheme", SCHEMES)
def test_agrees_with_the_oracle(model, scheme):
    name, document, matrices, _ = model
    views = {key: value.T.copy() if key.endswith(MODELS[name]) else value for key, value in matrices.items()}
    assert_none(check_scheme([document], views, scheme))
