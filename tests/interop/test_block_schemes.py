"""GGUF's block types as schemes, and plans for llama.cpp, against ggml's decoders and llama-quantize."""

import json
import shlex
import subprocess

import gguf
import numpy as np
import pytest

from support import ggml
from support.command_line import BINARY, analyze, quantloupe
from support.tensor_files import save
from test_gguf import finish, needs_llama_cpp, run, smollm, stored_tensors  # noqa: F401

BLOCK_TYPES = ["q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]
DOWN = "blk.0.ffn_down.weight"

pytestmark = needs_llama_cpp


@pytest.fixture(scope="module", params=["tied", "untied"])
def model(request, smollm, tmp_path_factory):  # noqa: F811
    if request.param == "tied":
        return smollm
    reader = gguf.GGUFReader(smollm)
    path = tmp_path_factory.mktemp("untied") / "f16.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    for field in reader.fields.values():
        if field.name.startswith(("llama.", "tokenizer.")):
            writer.add_key_value(field.name, field.contents(), *field.types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
        if tensor.name == "token_embd.weight":
            writer.add_tensor("output.weight", np.ascontiguousarray(tensor.data[::-1]))
    finish(writer)
    return path


@pytest.fixture(scope="module")
def importance(smollm, tmp_path_factory):  # noqa: F811
    """Far stronger than a real model's: one column in a hundred counts ten thousand times the others."""
    random = np.random.default_rng(0)
    arrays = {}
    for tensor in stored_tensors(smollm):
        if tensor.data.ndim == 2:
            rows, columns = tensor.data.shape
            heavy = np.where(random.random(columns) < 0.01, 1e4, 1)
            arrays[f"{tensor.name}.in_sq"] = (heavy * random.lognormal(0, 1, columns)).astype(np.float32)
            arrays[f"{tensor.name}.out_sq"] = random.lognormal(0, 1, rows).astype(np.float32)
    return save(tmp_path_factory.mktemp("importance") / "importance.safetensors", arrays), arrays


def types_of(path):
    return {t.name: t.tensor_type.name.lower() for t in stored_tensors(path) if len(t.shape) == 2}


def planned_types(plan):
    return {t["name"]: "f16" if t["scheme"] == "keep" else t["scheme"] for t in plan["tensors"]}


@ggml.needs_ggml
@pytest.mark.parametrize("scheme", BLOCK_TYPES)
def test_analyze_measures_what_ggml_decodes_from_the_file(scheme, smollm, importance, tmp_path):  # noqa: F811
    """attn_k has 576 columns, so it takes the fallback of a block of 256."""
    file, weights = importance
    options = "--importance", file, "--include", DOWN, "--include", "*attn_k*"
    quantloupe("quantize", smollm, "--scheme", scheme, "-o", tmp_path / "out.gguf", *options)
    originals = {tensor.name: tensor.data for tensor in stored_tensors(smollm)}
    written = {tensor.name: tensor for tensor in stored_tensors(tmp_path / "out.gguf")}
    assert written[DOWN].tensor_type.name == scheme.upper()
    measured = analyze(smollm, [scheme], *options)["tensors"]
    assert len(measured) == 2
    for tensor in measured:
        name, (result,) = tensor["name"], tensor["results"]
        decoded = ggml.dequantize(written[name].tensor_type.name, written[name].data)
        squares = (decoded.astype(np.float64) - originals[name]) ** 2
        assert result["bits_per_weight"] == 8 * written[name].n_bytes / squares.size
        assert result["mse"] == pytest.approx(squares.mean(), rel=1e-5)
        weighted = weights[f"{name}.out_sq"] @ squares @ weights[f"{name}.in_sq"]
        assert result["weighted_error"] == pytest.approx(weighted, rel=1e-5)

    document = quantloupe("compare", smollm, tmp_path / "out.gguf", "--fail-on", "warning")
    assert {t["results"][0]["cause"] for t in document["tensors"]} <= {"identical", "noise", "moved-weights"}


@pytest.mark.parametrize("scheme", BLOCK_TYPES)
def test_compare_expects_what_a_type_loses(scheme, smollm, tmp_path):  # noqa: F811
    copy = tmp_path / "copy.gguf"
    run("llama-quantize", "--tensor-type", f"ffn_down={scheme}", smollm, copy, "Q8_0", 2)
    (tensor,) = quantloupe("compare", smollm, copy, "--include", DOWN, "--fail-on", "warning")["tensors"]
    (own,) = analyze(smollm, [scheme], "--include", DOWN)["tensors"]
    (result,) = tensor["results"]
    assert result["cause"] == "noise"
    assert result["expected_sqnr_db"] == pytest.approx(own["results"][0]["sqnr_db"], abs=0.3)


def test_a_plan_fits_its_size_and_llama_quantize_applies_it(model, importance, tmp_path):
    size = model.stat().st_size * 36 // 100
    plan_file, types, ours = tmp_path / "plan.json", tmp_path / "my types.txt", tmp_path / "ours.gguf"
    options = "--size", size, "--importance", importance[0], "-o", plan_file, "--tensor-types", types
    command = [BINARY, "plan", model, "--target", "llama.cpp", "--exclude", "*attn_v*", *options]
    summary = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stdout
    quantloupe("quantize", model, "--plan", plan_file, "--importance", importance[0], "-o", ours)
    assert 0.98 * size < ours.stat().st_size <= size
    assert types_of(ours)["blk.0.attn_v.weight"] == "f16"
    assert len(set(types_of(ours).values())) > 2

    (line,) = [line for line in summary.splitlines() if line.startswith("  llama-quantize ")]
    subprocess.run(shlex.split(line), cwd=tmp_path, capture_output=True, check=True)
    assert types_of(tmp_path / "quantized.gguf") == types_of(ours)


@pytest.mark.parametrize("mix", ["Q4_K_M", "Q3_K_L"])
def test_a_plan_like_a_file_of_llama_quantize(mix, model, tmp_path):
    copy, types, again = tmp_path / "copy.gguf", tmp_path / "types.txt", tmp_path / "again.gguf"
    run("llama-quantize", model, copy, mix, 2)
    plan = quantloupe("plan", model, "--like", copy, "--tensor-types", types)
    assert planned_types(plan) == types_of(copy)
    run("llama-quantize", "--tensor-type-file", types, model, again, "Q8_0", 2)
    assert types_of(again) == types_of(copy)


@pytest.mark.parametrize("scheme", ["q8_0", "q4_0", "q4_k", "iq4_xs"])
def test_a_copy_that_lost_one_outlier_fails(scheme, tmp_path):
    values = np.random.default_rng(0).standard_normal((32, 256), np.float32) * 0.02
    for name, outlier in (("without.gguf", 0.01), ("with.gguf", 3)):
        values[1, 3] = outlier
        writer = gguf.GGUFWriter(tmp_path / name, "llama")
        writer.add_tensor("blk.0.attn_q.weight", values)
        finish(writer)
    quantloupe("quantize", tmp_path / "without.gguf", "--scheme", scheme, "-o", tmp_path / "copy.gguf")
    words = [BINARY, "compare", tmp_path / "with.gguf", tmp_path / "copy.gguf", "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1
    assert [finding["tensor"] for finding in json.loads(done.stdout)["findings"]] == ["blk.0.attn_q.weight"]
