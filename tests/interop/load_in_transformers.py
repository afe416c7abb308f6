"""Loads a quantized model with transformers, and holds its weights and outputs against the original's."""

import contextlib
import functools
import json
import re
from unittest import mock

import torch
import transformers
from transformers.integrations import finegrained_fp8
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer

from tiny_families import FAMILIES

TOKENS = torch.tensor([[5, 104, 282, 260, 14, 253, 28, 30]])
# Both are of the difference over the norm. The loader rounds scales to BF16, and FP8 activations to 4 bits.
WEIGHT_TOLERANCE = 0.02
OUTPUT_TOLERANCE = 0.2


def distance(values, reference):
    return float((values.float() - reference.float()).norm() / reference.float().norm().clamp_min(1e-30))


def load(folder, **options):
    family = json.loads((folder / "config.json").read_text())["model_type"]
    return getattr(transformers, FAMILIES[family]).from_pretrained(
        folder, dtype=torch.bfloat16, output_loading_info=True, **options
    )


def output_of(model):
    torch.manual_seed(0)
    inputs = {"input_ids": TOKENS}
    if model.main_input_name == "pixel_values":
        inputs = {"pixel_values": torch.randn(1, 3, 28, 28).bfloat16()}
    elif model.main_input_name == "input_features":
        inputs = {"input_features": torch.randn(1, 80, 16).bfloat16()}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = TOKENS
    return model(**inputs)[0]


@functools.lru_cache(maxsize=1)
def truth_of(original):
    model, _ = load(original)
    return output_of(model), dict(model.named_parameters())


def times_block_scales(codes, scales, block):
    spread = scales.float().repeat_interleave(block[0], -2).repeat_interleave(block[1], -1)
    return codes.float() * spread[..., : codes.shape[-2], : codes.shape[-1]]


def fp8_linear(inputs, weight, scales, block_size=None, bias=None, *_, **__):
    """Stands in for the GPU's kernel."""
    return torch.nn.functional.linear(
        inputs, times_block_scales(weight, scales, block_size).to(inputs.dtype), bias
    )


def fp8_grouped_linear(module, inputs):
    """Stands in for the kernel of DeepSeek V4's output projection."""
    weight = times_block_scales(module.weight, module.weight_scale_inv, module.block_size).to(inputs.dtype)
    return torch.einsum("...gi,goi->...go", inputs, weight.view(module.n_groups, -1, inputs.shape[-1]))


@contextlib.contextmanager
def as_on_an_fp8_gpu():
    with (
        mock.patch.object(FineGrainedFP8HfQuantizer, "validate_environment"),
        mock.patch.object(finegrained_fp8, "fp8_linear", fp8_linear),
        mock.patch.object(finegrained_fp8.FP8GroupedLinear, "forward", fp8_grouped_linear),
    ):
        yield


@torch.no_grad()
def faults_of(original, folder, fp8_gpu=False):
    """Raises what the loader raises."""
    expected_output, expected = truth_of(original)
    with as_on_an_fp8_gpu() if fp8_gpu else contextlib.nullcontext():
        model, report = load(folder, **({"experts_implementation": "eager"} if fp8_gpu else {}))
        output = output_of(model)
    faults = {f"never loaded: {name}" for name in report["missing_keys"]}
    # The forward pass has unpacked the weights of compressed-tensors.
    found = dict(model.named_parameters())
    for name in expected.keys() & found.keys():
        values = found[name]
        if (scales := found.get(name + "_scale_inv")) is not None:
            values = times_block_scales(values, scales, model.config.quantization_config.weight_block_size)
        if values.shape == expected[name].shape and not distance(values, expected[name]) < WEIGHT_TOLERANCE:
            faults.add(f"wrong values: {name}")
    if not distance(output, expected_output) < OUTPUT_TOLERANCE:
        faults.add(f"the output is off by {distance(output, expected_output):.2f}")
    return sorted({re.sub(r"\.\d+\.", ".N.", fault) for fault in faults})
