"""A checkpoint of random codes and sound scales in each packed layout. Each maker takes a matrix's size."""

import json
import struct
from functools import cache, partial

import numpy as np

from support.tensor_files import DTYPES, save

# One layer of an 8 B model, without its smallest matrices: 2^27 weights.
MATRICES = {"self_attn.o_proj": (4096, 4096), "mlp.up_proj": (14336, 4096), "mlp.down_proj": (4096, 14336)}
WEIGHTS = sum(rows * cols for rows, cols in MATRICES.values())


@cache
def noise():
    return np.frombuffer(np.random.default_rng(0).bytes(2**26), np.uint8)


def codes(dtype, *shape):
    return noise().view(DTYPES[dtype])[: np.prod(shape)].reshape(shape)


def scales(dtype, *shape):
    return np.linspace(0.02, 0.04, 256).astype(DTYPES[dtype])[codes("U8", *shape)]


def exponents(*shape):
    return codes("U8", *shape) % 4 + 120


def gptq(n, k, *, bits, shuffled=False):
    order = np.random.default_rng(0).permutation(k) if shuffled else np.arange(k)
    return {
        ".qweight": codes("I32", k * bits // 32, n),
        ".qzeros": codes("I32", k // 128, n * bits // 32),
        ".scales": scales("F16", k // 128, n),
        ".g_idx": (order // 128).astype(np.int32),
    }


def awq(n, k):
    return {
        ".qweight": codes("I32", k, n // 8),
        ".qzeros": codes("I32", k // 128, n // 8),
        ".scales": scales("F16", k // 128, n),
    }


def bnb_4bit(n, k, *, kind, nested):
    blocks = n * k // 64
    state = {"quant_type": kind, "blocksize": 64, "dtype": "bfloat16", "shape": [n, k]}
    parts = {
        ".weight": codes("U8", n * k // 2, 1),
        ".weight.quant_map": np.linspace(-1, 1, 16, dtype=np.float32),
        ".weight.absmax": codes("U8", blocks) if nested else scales("F32", blocks),
    }
    if nested:
        state |= {"nested_blocksize": 256, "nested_offset": 0.1}
        parts[".weight.nested_absmax"] = scales("F32", blocks // 256)
        parts[".weight.nested_quant_map"] = np.linspace(-1, 1, 256, dtype=np.float32)
    parts[f".weight.quant_state.bitsandbytes__{kind}"] = np.frombuffer(json.dumps(state).encode(), np.uint8)
    return parts


def bnb_int8(n, k):
    return {".weight": codes("I8", n, k), ".SCB": scales("F32", n)}


def mlx(n, k, *, mode, bits, group_size):
    grid = n, k // group_size
    parts = {".weight": codes("U32", n, k * bits // 32)}
    if mode == "affine":
        return parts | {".scales": scales("BF16", *grid), ".biases": scales("BF16", *grid)}
    if mode == "mxfp8":
        parts[".weight"] = parts[".weight"] & 0xF7F7F7F7  # No NaN.
    return parts | {
        ".scales": scales("F8_E4M3", *grid).view(np.uint8) if mode == "nvfp4" else exponents(*grid)
    }


def packed_int(n, k, *, bits, symmetric):
    parts = {
        ".weight_packed": codes("I32", n, k * bits // 32),
        ".weight_scale": scales("BF16", n, k // 128),
        ".weight_shape": np.array([n, k], np.int64),
    }
    return parts if symmetric else parts | {".weight_zero_point": codes("I32", n * bits // 32, k // 128)}


def nvfp4(n, k, *, codes_name, global_name):
    return {
        codes_name: codes("U8", n, k // 2),
        ".weight_scale": scales("F8_E4M3", n, k // 16),
        global_name: np.ones(1, np.float32),
    }


def mxfp4(n, k):
    return {".weight_packed": codes("U8", n, k // 2), ".weight_scale": exponents(n, k // 32)}


def gpt_oss(n, k):
    return {
        ".experts.down_proj_blocks": codes("U8", 2, n // 2, k // 32, 16),
        ".experts.down_proj_scales": exponents(2, n // 2, k // 32),
    }


def write_safetensors(make, settings, folder, **config):
    tensors = {
        f"model.layers.0.{module}{part}": array
        for module, size in MATRICES.items()
        for part, array in make(*size).items()
    }
    save(folder / "model.safetensors", tensors)
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))


def write_gguf(type_id, elements, size, scale_offsets, folder):
    header, arrays, offset = struct.pack("<4sIQQ", b"GGUF", 3, len(MATRICES), 0), [], 0
    for module, (n, k) in MATRICES.items():
        name = f"blk.0.{module}.weight".encode()
        header += struct.pack("<Q", len(name)) + name + struct.pack("<IQQIQ", 2, k, n, type_id, offset)
        blocks = codes("U8", n * k // elements, size).copy()
        for at, byte in scale_offsets.items():
            blocks[:, at] = byte
        arrays.append(blocks)
        offset += blocks.nbytes
    with (folder / "model.gguf").open("wb") as file:
        file.writelines([header, bytes(-len(header) % 32), *arrays])


def halves(*offsets):
    """The upper bytes that make the F16 scales at these offsets about 0.002."""
    return {offset + 1: 0x18 for offset in offsets}


def layout(make, settings, **config):
    return partial(write_safetensors, make, settings, **config)


def gptq_layout(bits, *, shuffled=False):
    settings = {"quant_method": "gptq", "bits": bits, "group_size": 128, "desc_act": shuffled}
    return layout(partial(gptq, bits=bits, shuffled=shuffled), settings)


def mlx_layout(mode, bits, group_size):
    settings = {"mode": mode, "bits": bits, "group_size": group_size}
    return layout(partial(mlx, **settings), settings)


def compressed_layout(make, form, **weights):
    weights = {"num_bits": 4, "type": "float", "strategy": "group", "symmetric": True} | weights
    settings = {"quant_method": "compressed-tensors", "format": form, "quantization_status": "compressed"}
    return layout(
        make, settings | {"config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}}}
    )


def packed_int_layout(bits, *, symmetric):
    make = partial(packed_int, bits=bits, symmetric=symmetric)
    return compressed_layout(
        make, "pack-quantized", num_bits=bits, type="int", group_size=128, symmetric=symmetric
    )


BNB = {"quant_method": "bitsandbytes"}
# The type's number, the elements and bytes of a block, and the bytes that keep its scales sound.
GGUF_TYPES = {
    "Q4_0": (2, 32, 18, halves(0)),
    "Q4_1": (3, 32, 20, halves(0, 2)),
    "Q5_0": (6, 32, 22, halves(0)),
    "Q5_1": (7, 32, 24, halves(0, 2)),
    "Q8_0": (8, 32, 34, halves(0)),
    "Q2_K": (10, 256, 84, halves(80, 82)),
    "Q3_K": (11, 256, 110, halves(108)),
    "Q4_K": (12, 256, 144, halves(0, 2)),
    "Q5_K": (13, 256, 176, halves(0, 2)),
    "Q6_K": (14, 256, 210, halves(208)),
    "IQ4_NL": (20, 32, 18, halves(0)),
    "IQ4_XS": (23, 256, 136, halves(0)),
    "MXFP4": (39, 32, 17, {0: 120}),
}

# Each writes its checkpoint into the folder that it is given.
LAYOUTS = {
    **{f"GPTQ, {bits} bits": gptq_layout(bits) for bits in (2, 3, 4, 8)},
    "GPTQ, 4 bits, act-order": gptq_layout(4, shuffled=True),
    "AWQ": layout(awq, {"quant_method": "awq", "bits": 4, "group_size": 128}),
    "bitsandbytes NF4, double quantization": layout(partial(bnb_4bit, kind="nf4", nested=True), BNB),
    "bitsandbytes FP4": layout(partial(bnb_4bit, kind="fp4", nested=False), BNB),
    "bitsandbytes INT8": layout(bnb_int8, BNB),
    **{f"MLX affine, {bits} bits": mlx_layout("affine", bits, 64) for bits in (2, 3, 4, 5, 6, 8)},
    "MLX MXFP4": mlx_layout("mxfp4", 4, 32),
    "MLX NVFP4": mlx_layout("nvfp4", 4, 16),
    "MLX MXFP8": mlx_layout("mxfp8", 8, 32),
    "compressed-tensors INT4, asymmetric": packed_int_layout(4, symmetric=False),
    "compressed-tensors INT8, packed": packed_int_layout(8, symmetric=True),
    "compressed-tensors NVFP4": compressed_layout(
        partial(nvfp4, codes_name=".weight_packed", global_name=".weight_global_scale"),
        "nvfp4-pack-quantized",
        strategy="tensor_group",
        group_size=16,
    ),
    "compressed-tensors MXFP4": compressed_layout(mxfp4, "mxfp4-pack-quantized", group_size=32),
    "ModelOpt NVFP4": layout(
        partial(nvfp4, codes_name=".weight", global_name=".weight_scale_2"),
        {"quant_method": "modelopt", "quant_algo": "NVFP4"},
    ),
    "gpt-oss MXFP4": layout(gpt_oss, {"quant_method": "mxfp4"}, model_type="gpt_oss"),
    **{f"GGUF {name}": partial(write_gguf, *facts) for name, facts in GGUF_TYPES.items()},
}
