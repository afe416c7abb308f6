"""Builds vLLM's own model on the CPU, runs its load_weights(), and holds the result against the original's.

No kernel runs. This patches internals of the release that installer/requirements/vllm.txt pins.
"""

import functools
import importlib
import importlib.machinery
import os
import re
import sys
import tempfile
from unittest.mock import MagicMock

import torch

# These come before the mocks, so that transformers sees what is really installed.
import transformers.modeling_utils
import transformers.processing_utils  # noqa: F401
from safetensors.torch import load_file

SCRATCH = tempfile.TemporaryDirectory()
UNTOUCHED = 0x7B  # Every parameter is filled with this byte before loading.
NOT_IN_FILES = re.compile(
    r"weight_shape|g_idx|input_(global_)?scale|\.[qkv]_scale|prob_scale|[qkv]_zero_point"
)
SERVING_PACKAGES = ("xgrammar", "outlines_core", "numba", "torchvision", "torchaudio")


class ServingPackages:
    """Mocks the packages that vLLM imports and that loading never calls."""

    def find_spec(self, name, *_):
        is_mocked = name.split(".")[0] in SERVING_PACKAGES
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_mocked else None

    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec, __name__=spec.name)

    def exec_module(self, module):
        pass


def layers(name):
    return importlib.import_module("vllm.model_executor.layers." + name)


def stub_attention():
    from vllm.platforms.cpu import CpuPlatform
    from vllm.v1.attention.backends.mla.triton_mla import TritonMLAImpl

    def backend(_, selected, attn_selector_config, *args, **kwargs):
        is_latent = attn_selector_config.use_mla
        name = "mla.triton_mla.TritonMLABackend" if is_latent else "cpu_attn.CPUAttentionBackend"
        return "vllm.v1.attention.backends." + name

    CpuPlatform.check_and_update_config = classmethod(lambda *_: None)
    CpuPlatform.get_attn_backend_cls = classmethod(backend)
    dense_init = TritonMLAImpl.__init__
    TritonMLAImpl.__init__ = lambda *a, topk_indices_buffer=None, index_group_builder=None, **k: dense_init(
        *a, **k
    )
    TritonMLAImpl.is_sparse = True


def stub_kernel_choice():
    """vLLM picks a GPU kernel while it builds each layer."""
    schemes = "quantization.compressed_tensors.schemes.compressed_tensors_"
    experts = "quantization.compressed_tensors.compressed_tensors_moe.compressed_tensors_moe_"
    triton_fp8 = layers("fused_moe.oracle.fp8").Fp8MoeBackend.TRITON
    marlin_nvfp4 = layers("fused_moe.oracle.nvfp4").NvFp4MoeBackend.MARLIN

    for module in ("quantization.fp8", schemes + "w8a8_fp8"):
        layers(module).init_fp8_linear_kernel = layers(module).expose_input_quant_key = MagicMock()
    for module in ("quantization.fp8", experts + "w8a8_fp8"):
        layers(module).select_fp8_moe_backend = lambda **_: (triton_fp8, MagicMock())
    kernel = type("Kernel", (), {"__init__": lambda *_, **__: None})
    layers(schemes + "wNa16").choose_mp_linear_kernel = lambda _: kernel
    layers(schemes + "w8a16_fp8").init_wfp8_a16_linear_kernel = MagicMock()
    layers(schemes + "w4a4_nvfp4").init_nvfp4_linear_kernel = MagicMock()
    layers(experts + "w4a4_nvfp4").select_nvfp4_moe_backend = lambda **_: (marlin_nvfp4, MagicMock())
    packed = layers(experts + "wna16")
    packed.select_wna16_moe_backend = lambda **_: (packed.WNA16MoEBackend.MARLIN, MagicMock())
    packed.check_moe_marlin_supports_config = lambda *_, **__: True
    plain = layers("fused_moe.unquantized_fused_moe_method")
    plain.select_unquantized_moe_backend = lambda *_, **__: (plain.UnquantizedMoeBackend.TRITON, MagicMock())


@functools.cache
def set_up():
    os.environ.update(
        VLLM_TARGET_DEVICE="cpu",
        VLLM_LOGGING_LEVEL="ERROR",
        VLLM_CACHE_ROOT=SCRATCH.name,
        VLLM_NO_USAGE_STATS="1",
        VLLM_HOST_IP="127.0.0.1",
        GLOO_SOCKET_IFNAME="lo",
    )
    sys.meta_path.append(ServingPackages())
    from vllm.model_executor.models import registry

    registry._run_in_subprocess = lambda call: call()
    stub_attention()
    stub_kernel_choice()


@torch.no_grad()
def parameters_of(folder):
    set_up()
    from vllm import distributed
    from vllm.config import ModelConfig, VllmConfig, set_current_vllm_config
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.utils.torch_utils import set_default_torch_dtype

    settings = {"skip_tokenizer_init": True, "dtype": "bfloat16", "enforce_eager": True, "max_model_len": 64}
    config = VllmConfig(model_config=ModelConfig(model=str(folder), **settings))
    with set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16):
        if not torch.distributed.is_initialized():
            distributed.init_distributed_environment(1, 0, f"file://{SCRATCH.name}/rendezvous", 0, "gloo")
        distributed.destroy_model_parallel()
        distributed.initialize_model_parallel(1, 1)
        model = initialize_model(config)
        for parameter in model.parameters():
            if parameter.is_contiguous() and parameter.dim():
                parameter.data.view(-1).view(torch.uint8).fill_(UNTOUCHED)
        model.load_weights(item for file in folder.glob("*.safetensors") for item in load_file(file).items())
    return {name: value.data for name, value in model.named_parameters() if value.numel() and value.dim()}


truth_of = functools.lru_cache(maxsize=1)(parameters_of)


def is_untouched(values):
    return (values.contiguous().view(-1).view(torch.uint8) == UNTOUCHED).float().mean() > 0.2


def faults_of(original, folder):
    """Raises what the loader raises. vLLM itself does not look for missing weights in a quantized model."""
    expected = truth_of(original)
    faults = set()
    for name, values in parameters_of(folder).items():
        truth = expected.get(name)
        if NOT_IN_FILES.search(name) or (truth is not None and is_untouched(truth)):
            continue
        if is_untouched(values):
            faults.add(f"never loaded: {name}")
        elif truth is not None and values.shape == truth.shape:
            is_codes = values.dtype == torch.float8_e4m3fn
            found, wanted = (each.float().sign() if is_codes else each.float() for each in (values, truth))
            if not torch.allclose(found, wanted, rtol=0.02, equal_nan=True):
                faults.add(f"wrong values: {name}")
    return sorted({re.sub(r"\.\d+\.", ".N.", fault) for fault in faults})
