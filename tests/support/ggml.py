"""ggml's own encoders and decoders, from the libggml-base.so of the llama.cpp whose programs are on PATH.

A type is named as in ggml, in either case: "Q4_K". Blocks are an array of bytes with a row for each row.
"""

import ctypes
import functools
import shutil
from pathlib import Path

import numpy as np
import pytest


def find_library():
    program = shutil.which("llama-quantize")
    if not program:
        return None
    folder = Path(program).resolve().parent
    places = [folder / "libggml-base.so", folder.parent / "lib/libggml-base.so"]
    return next((place for place in places if place.exists()), None)


LIBRARY = find_library()
needs_ggml = pytest.mark.skipif(not LIBRARY, reason="no libggml-base.so lies beside a llama-quantize on PATH")

RowFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class Traits(ctypes.Structure):
    """ggml_type_traits."""

    _fields_ = (
        ("type_name", ctypes.c_char_p),
        ("blck_size", ctypes.c_int64),
        ("blck_size_interleave", ctypes.c_int64),
        ("type_size", ctypes.c_size_t),
        ("is_quantized", ctypes.c_bool),
        ("to_float", RowFunction),
        ("from_float_ref", RowFunction),
    )


@functools.cache
def library():
    loaded = ctypes.CDLL(str(LIBRARY))
    loaded.ggml_get_type_traits.restype = ctypes.POINTER(Traits)
    loaded.ggml_quantize_requires_imatrix.restype = ctypes.c_bool
    loaded.ggml_quantize_chunk.restype = ctypes.c_size_t
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    loaded.ggml_quantize_chunk.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    return loaded


@functools.cache
def type_id(name):
    """ggml aborts on a number past its last type, so the search stops at the first match."""
    for number in range(256):
        if library().ggml_get_type_traits(number).contents.type_name.decode().upper() == name.upper():
            return number
    raise KeyError(name)


def traits(name):
    return library().ggml_get_type_traits(type_id(name)).contents


def block_size(name):
    """The elements and the bytes of a block."""
    return traits(name).blck_size, traits(name).type_size


def quantize(name, weights, importance=None):
    """The blocks that llama-quantize would write. `importance` has a value for each column."""
    weights = np.ascontiguousarray(weights, np.float32)
    rows, columns = weights.shape
    elements, size = block_size(name)
    assert columns % elements == 0
    if importance is None:
        assert not library().ggml_quantize_requires_imatrix(type_id(name))
    else:
        importance = np.ascontiguousarray(importance, np.float32)
        assert importance.shape == (columns,)
    blocks = np.zeros((rows, columns // elements * size), np.uint8)
    imatrix = None if importance is None else importance.ctypes.data
    written = library().ggml_quantize_chunk(
        type_id(name), weights.ctypes.data, blocks.ctypes.data, 0, rows, columns, imatrix
    )
    assert written == blocks.size
    return blocks


def dequantize(name, blocks):
    blocks = np.ascontiguousarray(blocks).view(np.uint8)
    elements, size = block_size(name)
    assert blocks.shape[-1] % size == 0
    values = np.empty((*blocks.shape[:-1], blocks.shape[-1] // size * elements), np.float32)
    # Q8_K has a decoder that its traits do not list.
    to_float = traits(name).to_float or RowFunction(
        (f"dequantize_row_{traits(name).type_name.decode()}", library())
    )
    to_float(blocks.ctypes.data, values.ctypes.data, values.size)
    return values
