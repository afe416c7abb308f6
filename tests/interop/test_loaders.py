"""transformers loads and runs what `quantize` writes, and computes what our own decoding of it computes."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

from support.command_line import quantloupe

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = torch.tensor([[1, 504, 282, 260, 314, 253, 28, 30]])

# Both are of the logits' difference over their norm.
# In F32 the loader's weights are ours, so only the order of sums may differ.
F32_TOLERANCE = 1e-4
# In BF16 the loader rounds each scale and each product to 8 bits, which moves a weight by 0.2% or so.
BF16_TOLERANCE = 2e-2

MIXED = [
    *("--scheme", "int4:group64:asym:search"),
    *("--rule", "*.v_proj.*=int8:channel"),
    *("--rule", "*.o_proj.*=e4m3:channel"),
    *("--rule", "*.layers.1.mlp.down_proj.*=keep"),
]


@pytest.fixture(scope="module", autouse=True)
def inference_only():
    with torch.no_grad():
        yield


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="module")
def whole():
    hf_hub_download(MODEL, "config.json")
    return Path(hf_hub_download(MODEL, "model.safetensors")).parent


@pytest.fixture(scope="module")
def excerpt(whole, tmp_path_factory):
    """The first two layers and 1,024 tokens, with a head of their own."""
    path = tmp_path_factory.mktemp("excerpt")
    tensors = {
        name: value
        for name, value in load_file(whole / "model.safetensors").items()
        if ".layers." not in name or int(name.split(".")[2]) < 2
    }
    tensors["model.embed_tokens.weight"] = tensors["model.embed_tokens.weight"][:1024].clone()
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
    save_file(tensors, path / "model.safetensors", {"format": "pt"})
    config = json.loads((whole / "config.json").read_text())
    config.update(num_hidden_layers=2, vocab_size=1024, tie_word_embeddings=False)
    (path / "config.json").write_text(json.dumps(config))
    return path


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    """A random Qwen3 mixture of experts, whose experts transformers merges on loading."""
    path = tmp_path_factory.mktemp("mixture")
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        "qwen3_moe",
        vocab_size=1024,
        hidden_size=256,
        moe_intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        num_experts=4,
        num_experts_per_tok=4,
    )
    AutoModelForCausalLM.from_config(config).save_pretrained(path)
    return path


def write(original, output, *options):
    """Quantizes, and has our own reader judge the result."""
    written = quantloupe("quantize", original, "-o", output, *options)
    quantloupe("check", output, "--fail-on", "warning")
    compared = quantloupe("compare", original, output, "--fail-on", "warning")
    assert compared["skipped"] == []
    assert compared["totals"][0]["sqnr_db"] is not None
    return written


def logits_of(path, dtype=torch.float32):
    model, report = AutoModelForCausalLM.from_pretrained(path, dtype=dtype, output_loading_info=True)
    assert not any(report.values()), report
    logits = model(TOKENS).logits
    if dtype != torch.float32:
        # That run has unpacked the weights. Another in F32 leaves out the noise of BF16 activations.
        assert logits.isfinite().all()
        logits = torch.nn.Module.float(model)(TOKENS).logits
    return logits


def distance(logits, reference):
    return float((logits - reference).norm() / reference.norm())


def distance_from_our_decoding(output, dtype=torch.float32):
    plain = output.with_name("plain")
    quantloupe("dequantize", output, "-o", plain, "--dtype", "f32")
    return distance(logits_of(output, dtype), logits_of(plain))


def assert_loads(original, folder, *options, dtype=torch.float32):
    written = write(original, folder / "quantized", *options)
    found = distance_from_our_decoding(folder / "quantized", dtype)
    assert found < (F32_TOLERANCE if dtype == torch.float32 else BF16_TOLERANCE)
    return written


def test_whole_model_in_block_fp8(whole, folder):
    # Its 576 columns are no whole number of the preset's blocks.
    written = assert_loads(whole, folder, "--scheme", "e4m3:block64x64", "--layout", "fp8")
    assert len(written["tensors"]) == 210


def test_whole_model_by_a_plan(whole, folder):
    plan = folder / "plan.json"
    candidates = "int4:group64:asym,int8:channel,e4m3:channel"
    planned = quantloupe("plan", whole, "--bits", 6, "--scheme", candidates, "-o", plan)
    assert len({tensor["scheme"] for tensor in planned["tensors"]}) > 1
    assert_loads(whole, folder, "--plan", plan)


def test_a_weighted_search_is_not_taken_for_a_fault(excerpt, folder):
    """Real inputs differ by many orders of magnitude, so such a search clips whole columns."""
    torch.manual_seed(0)
    inputs = {
        f"{name}.in_sq": (4 * torch.randn(value.shape[1])).exp()
        for name, value in load_file(excerpt / "model.safetensors").items()
        if name.endswith("_proj.weight")
    }
    save_file(inputs, folder / "importance.safetensors")
    assert_loads(
        excerpt, folder, "--scheme", "int4:group64:search", "--importance", folder / "importance.safetensors"
    )
    causes = {
        t["results"][0]["cause"] for t in quantloupe("compare", excerpt, folder / "quantized")["tensors"]
    }
    assert "moved-weights" in causes


def test_whole_model_in_nvfp4_as_bf16(whole, folder):
    assert_loads(whole, folder, "--scheme", "nvfp4", dtype=torch.bfloat16)


@pytest.mark.parametrize(
    "scheme",
    [
        "e4m3:tensor",
        "e4m3:channel",
        "e4m3:block64x32:pow2",
        "int8:tensor",
        "int8:tensor:asym",
        "int8:channel",
        "int8:group32:asym:scale=f16",
        "int7:channel:asym",
        "int6:group32:full",
        "int5:group64:asym",
        "int4:channel:asym",
        "int4:group64:scale=bf16",
        "int4:group128",
        "int3:group32:asym",
        "int2:group16",
    ],
)
def test_compressed_tensors(excerpt, folder, scheme):
    assert_loads(excerpt, folder, "--scheme", scheme)


def test_rules_and_a_quantized_head(excerpt, folder):
    assert_loads(excerpt, folder, *MIXED, "--rule", "lm_head.weight=int8:channel")


@pytest.mark.parametrize("options", [["--scheme", "int8:channel"], [*MIXED, "--rule", "*.up_proj.*=nvfp4"]])
def test_scales_held_in_bf16(excerpt, folder, options):
    assert_loads(excerpt, folder, *options, dtype=torch.bfloat16)


@pytest.mark.parametrize(
    "options",
    [
        ["--scheme", "fp8"],
        ["--scheme", "e4m3:channel"],
        ["--scheme", "int8:channel", "--rule", "*.experts.*=int4:group128"],
        ["--scheme", "e4m3:channel", "--exclude", "*.experts.*"],
        ["--scheme", "fp8", "--exclude", "*.layers.0.mlp.experts.*"],
    ],
)
def test_mixture_of_experts(mixture, folder, options):
    written = assert_loads(mixture, folder, *options)
    assert written["findings"] == []


@pytest.mark.parametrize(
    "options",
    [
        ["--scheme", "nvfp4"],
        ["--scheme", "int4:group128:asym"],
        ["--scheme", "e4m3:block128x128"],
        ["--scheme", "int4:group128", "--exclude", "*.experts.*"],
        ["--scheme", "int4:group128", "--rule", "*.layers.1.mlp.experts.*=int8:channel"],
    ],
)
def test_experts_beyond_transformers_are_announced(mixture, folder, options):
    written = write(mixture, folder / "quantized", *options, "--target", "vllm")
    assert "transformers" not in written["loaders"]
    assert [(found["code"], found["severity"]) for found in written["findings"]] == [("loader-limit", "note")]


def test_the_tolerances_notice_wrong_scales(excerpt, folder):
    output = folder / "quantized"
    write(excerpt, output, "--scheme", "int8:channel")
    sound = logits_of(output)
    assert distance(logits_of(excerpt), sound) > 10 * F32_TOLERANCE

    tensors = {name: value.clone() for name, value in load_file(output / "model.safetensors").items()}
    tensors["model.layers.1.mlp.down_proj.weight_scale"].fill_(1)
    save_file(tensors, output / "model.safetensors", {"format": "pt"})
    assert distance(logits_of(output), sound) > 10 * BF16_TOLERANCE


@pytest.mark.parametrize(
    ("scheme", "name"), [("e4m3:tensor", "float8_e4m3fn"), ("e5m2:tensor", "float8_e5m2")]
)
def test_comfyui_as_its_source_reads_it(excerpt, folder, scheme, name):
    output = folder / "quantized"
    original = shutil.copy(excerpt / "model.safetensors", folder / "lone.safetensors")
    write(original, output, "--scheme", scheme, "--layout", "comfyui")
    quantloupe("dequantize", output, "-o", folder / "plain", "--dtype", "f32")
    (file,) = output.iterdir()
    stored, plain = load_file(file), load_file(folder / "plain/model.safetensors")
    modules = [key.removesuffix("comfy_quant") for key in stored if key.endswith(".comfy_quant")]
    assert len(modules) == 14
    for module in modules:
        assert json.loads(stored[module + "comfy_quant"].numpy().tobytes()) == {
            "format": name,
            "full_precision_matrix_mult": True,
        }
        codes, scale = stored[module + "weight"], stored[module + "weight_scale"]
        assert (codes.dtype, scale.dtype, scale.shape) == (getattr(torch, name), torch.float32, ())
        assert torch.equal(codes.float() * scale, plain[module + "weight"])


@pytest.mark.parametrize("scheme", ["fp8", "e4m3:block64x64", "int3:group32:asym", "nvfp4"])
def test_bare_matrices_keep_their_names_and_the_analysed_error(folder, scheme):
    torch.manual_seed(0)
    original = folder / "bare.safetensors"
    save_file({name: torch.randn(128, 256) for name in ["w1", "w3", "layers.0.weight"]}, original)
    write(original, folder / "quantized", "--scheme", scheme)

    def errors(*arguments):
        return {tensor["name"]: tensor["results"][0]["mse"] for tensor in quantloupe(*arguments)["tensors"]}

    expected = errors("analyze", original, "--scheme", scheme)
    assert errors("compare", original, folder / "quantized") == pytest.approx(expected, rel=1e-5)
