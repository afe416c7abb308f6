"""`--importance` against NumPy, with each kind of file, and what it says of files that are wrong."""

import json
import struct
import subprocess

import gguf
import numpy as np
import pytest

import oracle
from support.command_line import BINARY, analyze, quantloupe, simd_targets
from support.tensor_files import DTYPES, save
from test_gguf import finish

# Flattened blocks that cross rows, scales that span panels, and tiles that do not.
SCHEMES = ["int4:group32:asym", "nf4", "nvfp4", "int8:tensor", "fp8"]
UP = "model.layers.0.mlp.up_proj.weight"
RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def squares(*shape):
    return np.exp(2 * weights(*shape))


def weighted(error, inputs, outputs=None):
    rows = (np.nan_to_num(error.astype(np.float64)) ** 2 * inputs[..., None, :]).sum(-1)
    return (rows if outputs is None else rows * outputs).sum()


def expected(values, scheme, inputs, outputs=None):
    values = values.astype(np.float32)
    matrices = np.nan_to_num(values).reshape(-1, *values.shape[-2:])
    decoded = np.stack([oracle.round_trip(matrix, scheme) for matrix in matrices]).reshape(values.shape)
    return pytest.approx(weighted(decoded - values, inputs, outputs), rel=1e-5)


def errors_of(document, scheme=0):
    return {tensor["name"]: tensor["results"][scheme]["weighted_error"] for tensor in document["tensors"]}


def severities(document):
    return [
        (entry["code"], entry["severity"]) for entry in document["findings"] if "importance" in entry["code"]
    ]


def save_model(folder, tensors, **config):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    return save(folder / "model.safetensors", tensors).parent


def save_gguf(path, tensors, architecture="imatrix", heads=None):
    writer = gguf.GGUFWriter(path, architecture)
    if heads:
        writer.add_head_count(heads)
    for name, values in tensors.items():
        writer.add_tensor(name, np.asarray(values, np.float32))
    finish(writer)
    return path


def legacy(entries, calls=3):
    data = struct.pack("<i", len(entries))
    for name, means in entries.items():
        data += struct.pack("<i", len(name)) + name.encode() + struct.pack("<ii", calls, means.size)
        data += (means * calls).tobytes()
    return data


def test_agrees_with_numpy_on_every_instruction_set(tmp_path):
    stack, shared, bare = "mlp.experts.up_proj", "mlp.experts.down_proj", "bare.weight"
    tensors = {
        UP: weights(700, 421).astype(DTYPES["BF16"]),
        stack: weights(3, 20, 50),
        shared: weights(3, 50, 20),
        bare: weights(9, 64),
    }
    tensors[bare][2, 3] = np.nan
    sides = {
        UP: (squares(421), squares(700)),
        stack: (squares(3, 50), squares(3, 20)),
        shared: (squares(20), squares(50)),
        bare: (squares(64),),
    }
    arrays = {f"{n}.{s}": a for n in sides for s, a in zip(["in_sq", "out_sq"], sides[n], strict=False)}
    model = save(tmp_path / "model.safetensors", tensors | {"embed_tokens.weight": weights(8, 8)})
    file = save(tmp_path / "importance.dat", arrays)
    truths = [{name: expected(tensors[name], scheme, *sides[name]) for name in tensors} for scheme in SCHEMES]

    for simd in simd_targets():
        document = analyze(model, SCHEMES, "--importance", file, "--simd", simd)
        assert severities(document) == [("importance-uncovered", "note")]
        for index, truth in enumerate(truths):
            assert errors_of(document, index) == truth | {"embed_tokens.weight": None}
            total = sum(value.expected for value in truth.values())
            assert document["totals"][index]["weighted_error"] == pytest.approx(total, rel=1e-5)

    summary = subprocess.check_output(
        [BINARY, "analyze", model, "--scheme", SCHEMES[1], "--importance", file], text=True
    )
    share = truths[1][UP].expected / sum(value.expected for value in truths[1].values())
    assert f"{share:.1%}  {UP}" in summary
    assert severities(analyze(model, ["fp8"], "--importance", file, "--exclude", "embed*")) == []
    assert errors_of(analyze(model, ["fp8"], "--importance", file, "--include", "embed*")) == {
        "embed_tokens.weight": None
    }
    assert "weighted_error" not in analyze(model, ["fp8"])["totals"][0]


@pytest.mark.parametrize("model_type", ["llama", "gpt2"])
def test_outputs_are_rows_however_a_weight_is_stored(model_type, tmp_path):
    name, view, inputs, outputs = "h.0.mlp.c_fc.weight", weights(900, 333), squares(333), squares(900)
    copy = view + weights(900, 333) / 100

    def stored(folder, values):
        return save_model(
            tmp_path / folder, {name: values.T if model_type == "gpt2" else values}, model_type=model_type
        )

    file = save(tmp_path / "i", {f"transformer.{name}.in_sq": inputs, f"transformer.{name}.out_sq": outputs})
    document = analyze(stored("original", view), SCHEMES, "--importance", file)
    for index, scheme in enumerate(SCHEMES):
        assert errors_of(document, index) == {name: expected(view, scheme, inputs, outputs)}
    comparison = quantloupe(
        "compare",
        tmp_path / "original",
        stored("copy", copy),
        "--importance",
        file,
        "--allow",
        "unexplained-error",
    )
    assert errors_of(comparison) == {name: pytest.approx(weighted(copy - view, inputs, outputs), rel=1e-5)}


@pytest.mark.parametrize("kind", ["gguf", "legacy"])
def test_an_imatrix_reaches_single_stacked_and_fused_experts(kind, tmp_path):
    means, counts = squares(3, 32), np.float32([[5], [0], [2]])
    means[1] = (means[0] + means[2]) / 2
    names = [f"blk.{layer}.ffn_gate_exps.weight" for layer in (0, 1)]
    file = tmp_path / "imatrix.dat"
    if kind == "gguf":
        save_gguf(
            file, {f"{n}.in_sum2": means * counts for n in names} | {f"{n}.counts": counts for n in names}
        )
    else:
        file.write_bytes(legacy(dict.fromkeys(names, means)))
    inputs = {f"model.layers.0.block_sparse_moe.experts.{e}.w1.weight": means[e] for e in range(3)}
    inputs["model.layers.1.mlp.experts.gate_up_proj"] = means
    tensors = {name: weights(*values.shape[:-1], 48, 32) for name, values in inputs.items()}

    document = analyze(save(tmp_path / "m", tensors | {UP: weights(4, 4)}), ["nf4"], "--importance", file)
    assert errors_of(document) == {n: expected(tensors[n], "nf4", inputs[n]) for n in tensors} | {UP: None}
    unreached = [("importance-unreached", "note")] if kind == "gguf" else []
    assert severities(document) == [("importance-uncovered", "warning"), *unreached]


def test_outputs_follow_the_rows_that_gguf_permutes(tmp_path):
    name, values, inputs, outputs = (
        "model.layers.0.self_attn.q_proj.weight",
        weights(16, 32),
        squares(32),
        squares(16),
    )
    permuted = values.reshape(2, 2, 4, 32).swapaxes(1, 2).reshape(16, 32)
    model = save_gguf(tmp_path / "model.gguf", {"blk.0.attn_q.weight": permuted}, "llama", heads=2)
    file = save(tmp_path / "i", {f"{name}.in_sq": inputs, f"{name}.out_sq": outputs})
    document = analyze(model, ["q4_0"], "--importance", file)
    assert errors_of(document) == {"blk.0.attn_q.weight": expected(values, "q4_0", inputs, outputs)}


SOUND_LEGACY = legacy({"blk.0.ffn_up.weight": squares(8)})
WRONG_FILES = {
    "has 8 inputs": {f"{UP}.in_sq": squares(16)},
    "the shape [2, 8]": {f"{UP}.in_sq": squares(2, 8)},
    "the shape [0, 8]": {f"{UP}.in_sq": squares(0, 8)},
    "has 4 outputs": {f"{UP}.in_sq": squares(8), f"{UP}.out_sq": squares(8)},
    "is -1, but": {f"{UP}.in_sq": -np.ones(8, np.float32)},
    "is nan, but": {f"{UP}.in_sq": squares(8) * np.nan},
    "is inf, but": {f"{UP}.in_sq": squares(8), f"{UP}.out_sq": squares(4) * np.inf},
    "must be F32": {f"{UP}.in_sq": np.ones(8)},
    f"but no {UP}.in_sq": {f"{UP}.out_sq": squares(4)},
    "names no matrix": {"other.in_sq": squares(8)},
    "is not an importance file": {UP: weights(4, 8)},
    "is cut short": SOUND_LEGACY[:-1],
    "is damaged": SOUND_LEGACY[:31] + b"\xff" * 36,
    "counts are all 0": legacy({"blk.0.ffn_up.weight": squares(8)}, calls=0),
    "(0 B) is not an importance file": b"",
}


@pytest.mark.parametrize("message", WRONG_FILES)
def test_a_wrong_file_is_refused(message, tmp_path):
    file, content = tmp_path / "wrong.file", WRONG_FILES[message]
    file.write_bytes(content) if isinstance(content, bytes) else save(file, content)
    model = save(tmp_path / "model.safetensors", {UP: weights(4, 8)})
    run = subprocess.run([BINARY, "analyze", model, "--importance", file], capture_output=True, text=True)
    assert run.returncode == 3
    assert message in " ".join(run.stderr.split()) and file.name in run.stderr
