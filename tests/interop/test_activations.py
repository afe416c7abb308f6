"""`evaluate` rounds activations and the KV cache as PyTorch hooks do, and measures the same ranges."""

import json

import numpy as np
import pytest
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationArgs, QuantizationConfig, preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import fake_quantize
from compressed_tensors.quantization.utils import (
    calculate_qparams,
    compute_dynamic_scales_and_zp,
    generate_gparam,
)
from safetensors.torch import save_file
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM, Qwen3MoeConfig, Qwen3MoeForCausalLM

import oracle
from support.command_line import quantloupe

TOKENS = np.random.default_rng(0).integers(0, 96, (40, 6))
OUTLIER_CHANNEL = 5
# A sum in another order moves a few values across the middle between two codes, which changes the rest of
# their windows. So the windows are short, and only most tokens agree closely.
MEAN_TOLERANCE = 0.02
TOKEN_TOLERANCE = 1e-3
# The static scale of these inputs fits only a share of the largest value, so that it clips.
CLIPPED = [f"model.layers.0.self_attn.{name}_proj" for name in "qkv"]
CLIPPED_TO = 0.6


def linear_layers(model):
    modules = model.model.named_modules(prefix="model")
    return {name: module for name, module in modules if isinstance(module, torch.nn.Linear)}


class RoundingCache(DynamicCache):
    def __init__(self, round_cached):
        super().__init__()
        self.round_cached = round_cached

    def update(self, keys, values, layer, *_arguments, **_options):
        def rounded(states, side):
            tokens = states[0].transpose(0, 1)
            rows = self.round_cached(f"model.layers.{layer}.self_attn.{side}_scale", tokens.flatten(1))
            return rows.reshape(tokens.shape).transpose(0, 1)[None]

        return super().update(rounded(keys, "k"), rounded(values, "v"), layer)


def unchanged(_name, rows):
    return rows


def by_oracle(scheme):
    return lambda _name, rows: torch.from_numpy(oracle.round_trip(rows.numpy(), scheme))


@torch.no_grad()
def run(model, round_input=unchanged, round_cached=unchanged):
    """Log-probabilities. Both functions take a name and one window, with a token to a row."""
    hooks = [
        module.register_forward_pre_hook(lambda _, inputs, name=name: round_input(name, inputs[0][0])[None])
        for name, module in linear_layers(model).items()
    ]
    logits = [
        model(ids[None], cache=RoundingCache(round_cached)).logits[0] for ids in torch.from_numpy(TOKENS)
    ]
    for hook in hooks:
        hook.remove()
    return torch.cat(logits).double().log_softmax(-1)


class Original:
    def __init__(self, folder):
        torch.manual_seed(0)
        sizes = {"hidden_size": 256, "intermediate_size": 384, "num_hidden_layers": 2, "vocab_size": 96}
        config = LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.05)
        self.model = LlamaForCausalLM(config).eval().requires_grad_(False)
        self.model.model.layers[1].post_attention_layernorm.weight[OUTLIER_CHANNEL] = 25
        self.path, self.ids = folder / "original", folder / "ids.npy"
        self.model.save_pretrained(self.path)
        np.save(self.ids, TOKENS)

        windows = {}

        def record(name, rows):
            windows.setdefault(name, []).append(rows)
            return rows

        self.log_probabilities = run(self.model, record, record)
        self.seen = {name: torch.cat(rows) for name, rows in windows.items()}

    def evaluate(self, *arguments):
        return quantloupe("evaluate", self.path, *arguments, "--token-ids", self.ids)

    def assert_same_kl(self, result, log_probabilities):
        p = self.log_probabilities
        kl = (p.exp() * (p - log_probabilities)).sum(-1)
        assert kl.mean() > 1e-6
        assert result["kl"]["mean"] == pytest.approx(kl.mean().item(), rel=MEAN_TOLERANCE)
        kl = kl.reshape(TOKENS.shape)
        ratios = [
            token["kl"] / kl[token["window"], token["position"]].item() for token in result["hurt_tokens"]
        ]
        assert np.median(ratios) == pytest.approx(1, rel=TOKEN_TOLERANCE)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return Original(tmp_path_factory.mktemp("activations"))


def decoded(copy):
    plain = copy.with_name("decoded")
    quantloupe("dequantize", copy, "--dtype", "f32", "-o", plain)
    return LlamaForCausalLM.from_pretrained(plain).eval()


@pytest.mark.parametrize(
    ("inputs", "cache"),
    [
        ("e4m3:channel", "none"),
        ("e4m3:group128", "none"),
        ("e5m2:tensor", "none"),
        ("int8:channel", "none"),
        ("int8:tensor:asym", "none"),
        ("nvfp4", "none"),
        ("none", "e4m3:unscaled"),
        ("none", "e5m2:unscaled"),
        ("none", "int8:group64"),
        ("none", "nvfp4"),
    ],
)
def test_dynamic_rounding_agrees_with_hooks(original, inputs, cache):
    (result,) = original.evaluate(original.path, "--activations", inputs, "--kv-cache", cache)["results"]
    assert (result["activations"], result["kv_cache"]) == (inputs, cache)
    roundings = (unchanged if scheme == "none" else by_oracle(scheme) for scheme in (inputs, cache))
    original.assert_same_kl(result, run(original.model, *roundings))


def test_fp8_output_declares_what_is_simulated(original, tmp_path):
    copy = tmp_path / "copy"
    quantloupe("quantize", original.path, "--scheme", "fp8", "-o", copy)
    written, simulated = original.evaluate(copy, "--scheme", "fp8")["results"]
    assert written["activations"] == simulated["activations"] == "e4m3:group128"
    assert written["kl"] == simulated["kl"]
    model = decoded(copy)
    original.assert_same_kl(written, run(model, by_oracle("e4m3:group128")))
    original.assert_same_kl(original.evaluate(copy, "--activations", "none")["results"][0], run(model))


def test_fp8_experts_are_simulated_as_written(original, tmp_path):
    sizes = {"hidden_size": 64, "moe_intermediate_size": 32, "num_hidden_layers": 1, "vocab_size": 96}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    model, copy = tmp_path / "model", tmp_path / "copy"
    Qwen3MoeForCausalLM(
        Qwen3MoeConfig(**sizes, **heads, num_experts=4, num_experts_per_tok=2)
    ).save_pretrained(model)
    quantloupe("quantize", model, "--scheme", "e4m3:channel", "-o", copy)
    arguments = ("evaluate", model, copy, "--scheme", "e4m3:channel", "--token-ids", original.ids)
    written, simulated = quantloupe(*arguments)["results"]
    assert written["activations"] == simulated["activations"] == "e4m3:channel"
    assert written["kl"] == simulated["kl"]
    assert written["kl"] != quantloupe(*arguments, "--activations", "none")["results"][0]["kl"]


def compress_weight(weight, scheme):
    arguments, state = scheme.weights, {"weight": weight}
    if arguments.strategy == "tensor_group":
        state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
    shape = (
        (1, -1)
        if arguments.strategy == "tensor"
        else (len(weight), -1, arguments.group_size or weight.shape[1])
    )
    low, high = weight.reshape(shape).aminmax(dim=-1)
    state["weight_scale"], _ = calculate_qparams(low, high, arguments, state.get("weight_global_scale"))
    return BaseCompressor.get_value_from_registry(scheme.format).compress(state, scheme)


def calibrate_statically(rows, arguments, share=1):
    """The arrays that hold a static scale, by the ends of their names."""
    low, high = (share * side.reshape(1) for side in rows.aminmax())
    if arguments.dynamic == "local":
        return {"global_scale": generate_gparam(low, high)}
    scale, zero = calculate_qparams(low, high, arguments)
    return {"scale": scale} if arguments.symmetric else {"scale": scale, "zero_point": zero}


def by_library(arguments, arrays):
    def round_rows(name, rows):
        stem = name.removesuffix("scale") if name.endswith("_scale") else f"{name}.input_"
        overall, scale, zero = (arrays.get(stem + end) for end in ("global_scale", "scale", "zero_point"))
        if arguments.dynamic == "local":
            scale, zero = compute_dynamic_scales_and_zp(rows[None], arguments, None, overall)
        return fake_quantize(rows[None], scale, zero, arguments, global_scale=overall)[0]

    return round_rows


STATIC_FP8 = QuantizationArgs(type="float", strategy="tensor")
# The preset, its format, the activations if they are not the preset's, and what `evaluate` calls them.
STATIC_CASES = {
    "fp8": ("FP8", "float-quantized", None, "e4m3:tensor"),
    "int8": ("W8A8", "int-quantized", QuantizationArgs(strategy="tensor"), "int8:tensor"),
    "int8-asym": (
        "W8A8",
        "int-quantized",
        QuantizationArgs(strategy="tensor", symmetric=False),
        "int8:tensor:asym",
    ),
    "nvfp4": ("NVFP4", "nvfp4-pack-quantized", None, "nvfp4"),
}


def write_static_copy(original, scheme, folder):
    arrays = dict(original.model.state_dict())
    for name, rows in original.seen.items():
        if name.endswith("_scale"):
            arrays[name] = calibrate_statically(rows, STATIC_FP8)["scale"]
            continue
        stored = compress_weight(arrays.pop(f"{name}.weight"), scheme)
        scales = calibrate_statically(rows, scheme.input_activations, CLIPPED_TO if name in CLIPPED else 1)
        arrays |= {f"{name}.{leaf}": array for leaf, array in stored.items()}
        arrays |= {f"{name}.input_{end}": array for end, array in scales.items()}
    settings = QuantizationConfig(
        config_groups={"group_0": scheme},
        kv_cache_scheme=STATIC_FP8,
        format=scheme.format,
        quantization_status="compressed",
        ignore=["lm_head"],
    )
    config = json.loads((original.path / "config.json").read_text())
    folder.mkdir()
    save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({**config, "quantization_config": settings.model_dump()}))
    return arrays


@pytest.mark.parametrize("case", STATIC_CASES)
def test_static_scales_agree_with_compressed_tensors(original, case, tmp_path):
    preset, layout, inputs, text = STATIC_CASES[case]
    scheme = preset_name_to_scheme(preset, ["Linear"])
    scheme.format, scheme.input_activations = layout, inputs or scheme.input_activations
    arrays = write_static_copy(original, scheme, tmp_path / "copy")

    report = original.evaluate(tmp_path / "copy")
    (result,) = report["results"]
    assert (result["activations"], result["kv_cache"]) == (f"{text} (static)", "e4m3:tensor (static)")
    roundings = by_library(scheme.input_activations, arrays), by_library(STATIC_FP8, arrays)
    original.assert_same_kl(result, run(decoded(tmp_path / "copy"), *roundings))
    assert "clipped-activations" in [finding["code"] for finding in report["findings"]]

    # Nothing is rounded before the first layer, so its input is the original's.
    first = CLIPPED[0]
    rows = original.seen[first]
    (clipping,) = (entry for entry in result["static_clipping"] if entry["tensor"] == f"{first}.weight")
    assert clipping["largest"] == pytest.approx(rows.abs().max().item(), rel=1e-5)
    assert clipping["limit"] == pytest.approx(CLIPPED_TO * clipping["largest"], rel=0.01)
    if scheme.input_activations.type == "float":
        share = (rows.abs() > clipping["limit"]).double().mean().item()
        assert clipping["clipped_share"] == pytest.approx(share, rel=0.01)


def test_ranges_equal_those_of_hooks(original):
    ranges = {entry["tensor"]: entry for entry in original.evaluate(original.path)["activation_ranges"]}
    for name in linear_layers(original.model):
        sizes, found = original.seen[name].abs().double(), ranges[f"{name}.weight"]
        channels, (early, late) = sizes.amax(0), sizes.amax(1).chunk(2)
        usual = channels.quantile(0.5).item()
        expected = {
            "largest": sizes.max().item(),
            "rms": sizes.square().mean().sqrt().item(),
            "usual_channel": usual,
            "static_clipped_tokens": (late > early.max()).double().mean().item(),
        }
        assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-4), name
        outliers = [
            channel for channel in channels.topk(8).indices.tolist() if channels[channel] >= 10 * usual
        ]
        assert [outlier["channel"] for outlier in found["outliers"]] == outliers, name
    assert ranges["model.layers.1.mlp.up_proj.weight"]["outliers"][0]["channel"] == OUTLIER_CHANNEL
