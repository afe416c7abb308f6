"""A GGUF of each family runs as its original does in transformers, and as it does itself in llama.cpp."""

import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from gguf_conversion import FIRST_LETTER, Conversion, text_of
from runnable_models import (
    FACTORS,
    STRETCHED,
    VOCABULARY,
    figures_of,
    load_model,
    logits_of,
    our_logits,
    random_ids,
    rope,
    tiny_model,
)
from support.command_line import BINARY, quantloupe
from test_gguf import needs_llama_cpp, run

needs_llama_results = pytest.mark.skipif(
    not shutil.which("llama-results"), reason="llama.cpp's llama-results is not on PATH"
)

SQUARE_STATE = {"linear_key_head_dim": 16}
# llama.cpp gives every sixth layer full attention, and has the scale of the scores from the shapes.
GEMMA = {"num_hidden_layers": 6, "layer_types": None, "query_pre_attn_scalar": 24}
DEEPSEEK_YARN = rope("yarn", mscale=0.8, mscale_all_dim=0.8, **STRETCHED)
# A case of runnable_models, and its changes, which leave out what a GGUF cannot say.
CASES = {
    "gpt2": ("gpt2", {}),
    "llama": ("llama", {}),
    "llama-biases": ("llama-biases", {}),
    "llama-linear": ("llama-linear", {}),
    "llama3": ("llama3", {}),
    "llama-yarn": ("llama-yarn", {}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mixtral": ("mixtral", {}),
    "phi3": ("phi3", {"sliding_window": None}),
    "phi3-long": ("phi3-longrope", {}),
    "phi3-short": (
        "phi3-longrope",
        {
            "original_max_position_embeddings": 256,
            "max_position_embeddings": 1024,
            **rope("longrope", partial_rotary_factor=0.75, **FACTORS),
        },
    ),
    "qwen2": ("qwen2", {"use_sliding_window": False}),
    "qwen3": ("qwen3", rope("yarn", **STRETCHED)),
    "qwen3_moe": ("qwen3_moe", {}),
    "qwen3_5": ("qwen3_5", SQUARE_STATE),
    "qwen3_5_moe": ("qwen3_5_moe_text", SQUARE_STATE),
    "deepseek": ("deepseek_v3", DEEPSEEK_YARN),
    "deepseek-unsplit": ("deepseek_v3", rope("yarn", mscale=1.0, mscale_all_dim=1.0, **STRETCHED)),
    "deepseek-plain": ("deepseek_v3", {"q_lora_rank": None, "norm_topk_prob": False, **rope("default")}),
    "gemma3": ("gemma3", GEMMA),
    "gemma3-27b": ("gemma3_text", {**GEMMA, "num_hidden_layers": 62, "query_pre_attn_scalar": 16}),
}
IDS = FIRST_LETTER + random_ids(2, vocabulary=VOCABULARY - FIRST_LETTER - 20)


def conversion_of(case, folder):
    base, changes = CASES[case]
    tiny_model(base, **changes).save_pretrained(folder / "model")
    np.save(folder / "ids.npy", IDS)
    return Conversion(folder / "model", splits_latent=case != "deepseek-unsplit")


def kl_between(original, copy):
    document = quantloupe("evaluate", original, copy, "--token-ids", copy.parent / "ids.npy")
    return document["results"][0]["kl"]["mean"]


def assert_llama_cpp_gives(path, expected):
    """On the first window."""
    results = path.with_name("results.gguf")
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-c", 256, "-t", 1, "-fit", "off"]
    run("llama-results", "-m", path, "-o", results, "-p", text_of(IDS[0]), *exact)
    found = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(results).tensors}
    assert found["tokens"].tolist() == IDS[0].tolist()
    # ggml looks its GELU up in a table of F16 values.
    has_gelu = gguf.GGUFReader(path).fields["general.architecture"].contents() in ("gpt2", "gemma3")
    logits = torch.from_numpy(found["logits"]).reshape(expected[0].shape)
    torch.testing.assert_close(logits, expected[0], rtol=0, atol=2e-2 if has_gelu else 1e-3)


def importance_of(model, folder):
    """For each weight, the product of the importance of its rows and its columns."""
    path = folder / "importance.safetensors"
    quantloupe("calibrate", model, "-o", path, "--force", "--token-ids", folder / "ids.npy")
    arrays = load_file(path)
    names = {name.rsplit(".", 1)[0] for name in arrays}
    return {
        name: arrays[f"{name}.out_sq"][..., None] * arrays[f"{name}.in_sq"][..., None, :] for name in names
    }


@needs_llama_results
@pytest.mark.parametrize("case", CASES)
def test_llama_cpp_runs_the_converted_file_as_transformers_runs_the_original(case, tmp_path):
    path = conversion_of(case, tmp_path).write(tmp_path / "model.gguf")
    assert_llama_cpp_gives(path, logits_of(load_model(tmp_path / "model"), IDS))


@pytest.mark.parametrize("case", CASES)
def test_a_gguf_runs_as_its_original(case, tmp_path):
    conversion, model = conversion_of(case, tmp_path), tmp_path / "model"
    path = conversion.write(tmp_path / "model.gguf")
    expected = logits_of(load_model(model), IDS)
    torch.testing.assert_close(our_logits(path, IDS, tmp_path), expected, rtol=0, atol=1e-4)
    assert kl_between(model, path) < 1e-5

    products = importance_of(model, tmp_path)
    products = conversion.converted({n: p.T if ".c_" in n else p for n, p in products.items()})
    found = importance_of(path, tmp_path)
    assert found.keys() == {name for name in products if "attn_k_b" not in name and "attn_v_b" not in name}
    for name, values in found.items():
        torch.testing.assert_close(
            values, products[name], rtol=5e-3, atol=1e-5 * values.mean().item(), msg=name
        )


YARN_KEYS = {"beta_fast": 2.0, "beta_slow": 0.5, "attn_factor": 1.5, "ext_factor": 0.5}
# None takes a key out.
CHANGED_KEYS = [
    ("llama", {"rope.freq_base": None, "rope.dimension_count": None, "rope.scale_linear": 3.0}),
    (
        "llama",
        {"attention.sliding_window": 9, "rope.scaling.attn_factor": 1.2, "final_logit_softcapping": 0.0},
    ),
    ("llama-linear", {"rope.scaling.type": "none"}),
    ("llama-linear", {"rope.scaling.type": None}),
    ("llama-yarn", {f"rope.scaling.yarn_{key}": value for key, value in YARN_KEYS.items()}),
    ("llama-yarn", {"rope.scaling.original_context_length": None, "rope.scaling.attn_factor": 0.8}),
    ("phi3", {"attention.sliding_window": 9}),
    ("qwen2", {"attention.sliding_window": 9}),
    ("qwen3_moe", {"expert_feed_forward_length": None, "feed_forward_length": 64}),
    ("qwen3_moe", {"expert_group_count": 3, "expert_group_used_count": 2}),
    ("deepseek", {"rope.scaling.yarn_log_multiplier": None}),
    ("deepseek", {"rope.scaling.attn_factor": 1.1, "expert_weights_scale": None}),
    ("deepseek", {"rope.scaling.type": "linear"}),
    ("deepseek", {"attention.layer_norm_rms_epsilon": 1e-2}),
    ("deepseek", {"expert_group_count": None, "expert_group_used_count": None, "expert_weights_norm": None}),
    ("gemma3", {"attention.sliding_window_pattern": 2, "rope.freq_base_swa": None}),
    ("gemma3", {"attention.sliding_window": None}),
    ("gemma3", {"rope.scaling.type": "yarn", "rope.scaling.attn_factor": 1.2}),
]


def written_with(keys, conversion, folder):
    conversion.keys = {key: value for key, value in (conversion.keys | keys).items() if value is not None}
    return conversion.write(folder / "model.gguf")


@needs_llama_results
@pytest.mark.parametrize(("case", "keys"), CHANGED_KEYS)
def test_a_key_and_its_absence_mean_what_they_do_in_llama_cpp(case, keys, tmp_path):
    path = written_with(keys, conversion_of(case, tmp_path), tmp_path)
    assert_llama_cpp_gives(path, our_logits(path, IDS, tmp_path))


def refusal_of(path):
    words = [
        "calibrate",
        path,
        "-o",
        path.with_name("out.safetensors"),
        "--token-ids",
        path.with_name("ids.npy"),
    ]
    result = subprocess.run([BINARY, *words], capture_output=True, text=True, timeout=300)
    assert result.returncode > 0
    assert "Cannot run" in result.stderr
    return " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("case", "key", "value"),
    [
        ("llama", "attention.causal", False),
        ("llama", "attention.max_alibi_bias", 8.0),
        ("llama", "attention.head_count_kv", [2, 4]),
        ("llama", "attention.head_count_kv", 3),
        ("llama", "attention.value_length", 8),
        ("llama", "attention.layer_norm_rms_epsilon", None),
        ("llama", "rope.dimension_count", 18),
        ("llama", "rope.scaling.type", "other"),
        ("mixtral", "expert_used_count", 5),
        ("qwen3_5", "rope.dimension_sections", [1, 1, 1, 1]),
        ("qwen3_5", "ssm.group_count", 4),
        ("deepseek", "expert_gating_func", None),
        ("deepseek", "expert_group_count", 5),
        ("deepseek", "attention.temperature_scale", 0.1),
        ("gemma3", "final_logit_softcapping", 30.0),
    ],
)
def test_a_key_that_cannot_be_followed_is_refused_by_name(case, key, value, tmp_path):
    assert key in refusal_of(written_with({key: value}, conversion_of(case, tmp_path), tmp_path))


def test_a_tensor_that_would_be_left_out_is_refused(tmp_path):
    conversion = conversion_of("llama", tmp_path)
    conversion.tensors["blk.1.ffn_up.scale"] = torch.tensor([0.5])
    assert "no place for blk.1.ffn_up.scale" in refusal_of(conversion.write(tmp_path / "model.gguf"))


@pytest.mark.parametrize("case", ["qwen3_5", "deepseek"])
def test_layers_for_multi_token_prediction_do_not_run(case, tmp_path):
    conversion = conversion_of(case, tmp_path)
    tensors = conversion.tensors
    tensors |= {name.replace("blk.1.", "blk.2."): v for name, v in tensors.items() if "blk.1." in name}
    tensors |= {
        f"blk.2.nextn.{norm}.weight": torch.ones(64) for norm in ("enorm", "hnorm", "shared_head_norm")
    }
    tensors["blk.2.nextn.eh_proj.weight"] = torch.randn(64, 128)
    path = written_with({"block_count": 3, "nextn_predict_layers": 1}, conversion, tmp_path)
    assert kl_between(tmp_path / "model", path) < 1e-5


def test_a_list_says_which_layers_are_recurrent(tmp_path):
    keys = {"attention.recurrent_layers": [True, False], "full_attention_interval": 4}
    path = written_with(keys, conversion_of("qwen3_5", tmp_path), tmp_path)
    assert kl_between(tmp_path / "model", path) < 1e-5


def test_gemma_without_the_rows_that_no_token_has(tmp_path):
    conversion = conversion_of("gemma3", tmp_path)
    conversion.tensors["token_embd.weight"] = conversion.tensors["token_embd.weight"][:-20]
    path = conversion.write(tmp_path / "model.gguf")
    assert kl_between(tmp_path / "model", path) < 1e-5
    assert kl_between(path, tmp_path / "model") < 1e-5


@pytest.mark.parametrize("case", ["qwen3_5", "qwen3_5_moe"])
def test_compare_raises_no_alarm_over_reordered_heads(case, tmp_path):
    path = conversion_of(case, tmp_path).write(tmp_path / "model.gguf")
    findings = quantloupe("compare", tmp_path / "model", path)["findings"]
    assert [finding for finding in findings if finding["severity"] == "error"] == []


@pytest.fixture(scope="module")
def smollm(tmp_path_factory):
    """The original, and its conversion to F16."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = Path(snapshot_download(name, allow_patterns=["model.safetensors", "*.json", "merges.txt"]))
    return model, Conversion(model).write(tmp_path_factory.mktemp("smollm") / "f16.gguf", torch.float16)


SHORT_TEXT = ["--tokens", 256, "--context", 128]


def test_smollm_in_f16(smollm):
    assert quantloupe("evaluate", *smollm, *SHORT_TEXT)["results"][0]["kl"]["mean"] < 1e-5


@needs_llama_cpp
def test_smollm_as_llama_cpp_quantizes_it(smollm, tmp_path):
    (model, f16), path = smollm, tmp_path / "q4_k_m.gguf"
    run("llama-quantize", f16, path, "Q4_K_M", 2)
    document = quantloupe("evaluate", model, path, *SHORT_TEXT, "--save-token-ids", tmp_path / "ids.npy")
    ids, loaded = np.load(tmp_path / "ids.npy"), load_model(model)
    original = logits_of(loaded, ids)

    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    conversion = Conversion(model)
    for name, weight in loaded.named_parameters():
        ((gguf_name, rows),) = conversion.converted({name: torch.arange(len(weight))}).items()
        tensor = stored.pop(gguf_name)
        weight.data[rows] = torch.tensor(gguf.quants.dequantize(tensor.data, tensor.tensor_type))
    assert not stored
    expected, result = figures_of(original, logits_of(loaded, ids), ids), document["results"][0]
    assert result["kl"]["mean"] > 0.01
    assert result["kl"] == pytest.approx(expected["kl"], rel=0.01)
    assert result["perplexity"] == pytest.approx(expected["perplexity"], rel=1e-3)
