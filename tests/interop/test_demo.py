"""The written demo loads and runs in transformers, and rounding harms it as it would a real model."""

from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.command_line import quantloupe

TEXT = (Path(__file__).parents[2] / "resources/text/evaluation.txt").read_text(encoding="utf-8")


@pytest.fixture(scope="module", autouse=True)
def inference_only():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    output = tmp_path_factory.mktemp("demo") / "plain"
    quantloupe("dequantize", "demo", "-o", output)
    return output


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


@pytest.fixture(scope="module")
def ids(folder):
    return AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt").input_ids[:, :512]


def load(folder):
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(report.values()), report
    return model


def rounded(scheme, folder):
    quantloupe("quantize", "demo", "--scheme", scheme, "-o", folder / "quantized")
    quantloupe("dequantize", folder / "quantized", "--dtype", "f32", "-o", folder / "decoded")
    return load(folder / "decoded")


def divergence(model, copy, ids):
    p, q = (each(ids).logits[0].log_softmax(-1) for each in (model, copy))
    return (p.exp() * (p - q)).sum(-1).mean().item()


def test_the_tokenizer_fits_the_model_and_loses_nothing(folder, model):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert sorted(tokenizer.get_vocab().values()) == list(range(model.config.vocab_size))
    assert tokenizer.eos_token_id == model.config.eos_token_id
    assert tokenizer.tokenize("so the people") == ["so", "Ġthe", "Ġpeople"]
    text = TEXT + "".join(map(chr, range(256)))
    assert tokenizer.decode(tokenizer(text).input_ids) == text


def test_a_quantized_copy_has_the_tokenizer(tmp_path, ids):
    quantloupe("quantize", "demo", "--scheme", "int8:channel", "-o", tmp_path / "out")
    assert AutoTokenizer.from_pretrained(tmp_path / "out")(TEXT).input_ids[:512] == ids[0].tolist()


def test_it_predicts_better_than_chance_and_heeds_its_input(model, ids):
    output = model(ids, labels=ids)
    assert output.loss.exp() < 0.75 * model.config.vocab_size
    assert len(output.logits.argmax(-1).unique()) > 20


def test_fewer_bits_do_more_harm(tmp_path_factory, model, ids):
    fp8, int8, int4 = (
        divergence(model, rounded(scheme, tmp_path_factory.mktemp("copy")), ids)
        for scheme in ("fp8", "int8:channel", "int4:group128")
    )
    assert 0.02 < int4 < 0.3
    assert 0 < fp8 < int4 / 10
    assert 0 < int8 < int4 / 10


def test_one_layer_suffers_most(tmp_path, folder, model, ids):
    copy, mixed = rounded("int4:group128", tmp_path), load(folder)
    harm = []
    for index, layer in enumerate(model.model.layers):
        mixed.model.layers[index] = copy.model.layers[index]
        harm.append(divergence(model, mixed, ids[:, :128]))
        mixed.model.layers[index] = layer
    assert harm[1] == max(harm)
    assert harm[1] > 3 * sorted(harm)[-4]


def test_a_layer_has_outlier_channels_in_its_activations(model, ids):
    inputs = []
    with model.model.layers[4].mlp.up_proj.register_forward_pre_hook(lambda _, given: inputs.extend(given)):
        model(ids)
    sizes = inputs[0][0].square().mean(0).sqrt()
    assert (sizes > 10 * sizes.median()).nonzero().flatten().tolist() == [57, 190]
