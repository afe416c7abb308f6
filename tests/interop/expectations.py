"""What an analysis must say, from the oracle and plain NumPy. Each check lists its disagreements."""

import math

import numpy as np

import oracle
from support.tensor_files import dtype_name

PRESETS = ["fp8", "mxfp8", "mxfp4", "nvfp4", "nf4", "q8_0", "q4_0"]
TOLERANCE = 1e-5
# A relative error in each of the two sums moves their ratio by this many decibels, however small it is.
DECIBEL_TOLERANCE = 10 * math.log10(1 + 2 * TOLERANCE)

unclamped_scale, unclipped_tile = oracle.stored_scale, oracle.tile_shape


def clamped_scale(span, steps, options):
    """The oracle lets a power of two overflow F16; the engine stops at the largest that F16 holds."""
    scale = unclamped_scale(span, steps, options)
    return np.minimum(scale, np.float32(32768)) if {"pow2", "scale=f16"} <= set(options) else scale


def clipped_tile(granularity, rows, cols):
    """The oracle pads a matrix to whole tiles with zeros, which for a very wide one would take gigabytes."""
    height, width = unclipped_tile(granularity, rows, cols)
    return min(height, rows), min(width, cols)


oracle.stored_scale, oracle.tile_shape = clamped_scale, clipped_tile


def matrices_of(name, values):
    is_stack = values.ndim == 3 and ("experts" in name or "_exps" in name)
    return values if is_stack else values.reshape(1, values.shape[0], -1)


def stored_bits(scheme, rows, cols):
    """Of one matrix: codes, scales and zero points."""
    weights, groups_of_32 = rows * cols, rows * math.ceil(cols / 32)
    presets = {
        "mxfp8": 8 * weights + 8 * groups_of_32,
        "mxfp4": 4 * weights + 8 * groups_of_32,
        "q8_0": 8 * weights + 16 * groups_of_32,
        "q4_0": 4 * weights + 16 * groups_of_32,
        "nvfp4": 4 * weights + 8 * rows * math.ceil(cols / 16) + 32,
        "nf4": 4 * weights + 32 * math.ceil(weights / 64),
    }
    if scheme in presets:
        return presets[scheme]
    fmt, granularity, *options = oracle.ALIASES.get(scheme, scheme).split(":")
    bits = int(fmt[3:]) if fmt.startswith("int") else 4 if fmt == "e2m1" else 8
    if granularity == "unscaled":
        return bits * weights
    height, width = oracle.tile_shape(granularity, rows, cols)
    per_tile = (16 if oracle.SCALE_DTYPES.keys() & options else 32) + (bits if "asym" in options else 0)
    return bits * weights + per_tile * math.ceil(rows / height) * math.ceil(cols / width)


def differences(expected, actual):
    for key, value in expected.items():
        if isinstance(value, float) and actual[key] is not None:
            slack = DECIBEL_TOLERANCE if key == "sqnr_db" else 0
            agrees = math.isclose(actual[key], value, rel_tol=TOLERANCE, abs_tol=slack)
        else:
            agrees = actual[key] == value
        if not agrees:
            yield f"{key} is {actual[key]}, expected {value}"


def bin_counts(values, edges):
    """Of [low, high). Several times faster than np.histogram, which sorts."""
    chunks = np.array_split(values, values.size // 2**16 + 1)
    below = np.sum([[np.count_nonzero(chunk < edge) for edge in edges] for chunk in chunks], axis=0)
    return np.diff(below).tolist()


def histogram_faults(histogram, errors):
    edges, counts = np.array(histogram["edges"], np.float64), histogram["counts"]
    if len(edges) != len(counts) + 1 or edges[0] != 0 or (np.diff(edges) <= 0).any():
        yield f"the histogram's edges do not rise from 0 around its bins: {histogram}"
        return
    largest = errors.max(initial=0)
    if (edges[2:] > 2 * edges[1:-1]).any():
        yield f"the histogram has a bin wider than an octave: {edges}"
    if largest and errors[errors < edges[1]].max(initial=0) >= largest / 2**20:
        yield f"the histogram's first bin gathers errors within 20 octaves of {largest}: {edges[1]}"
    if errors.size and largest >= edges[-1]:
        yield f"the histogram ends at {edges[-1]}, before the largest error, {largest}"
    if (expected := bin_counts(errors, edges)) != counts:
        yield f"the histogram's counts are {counts}, expected {expected}"


def entries(documents, name):
    for document in documents:
        yield document["backend"], next(entry for entry in document["tensors"] if entry["name"] == name)


@np.errstate(over="ignore", invalid="ignore")
def check_values(documents, tensors):
    """`documents` are analyses of the checkpoint that holds `tensors`, as it stores them."""
    faults = [
        f"{document['backend']} analysed other tensors: {sorted(different)}"
        for document in documents
        if (different := {entry["name"] for entry in document["tensors"]} ^ tensors.keys())
    ]
    for name, tensor in tensors.items():
        values = tensor.astype(np.float32)
        finite = values[np.isfinite(values)].astype(np.float64)
        facts = {
            "shape": [*tensor.shape],
            "dtype": dtype_name(tensor),
            "nonfinite": values.size - finite.size,
        }
        spread = dict.fromkeys(["min", "max", "rms"])
        if finite.size:
            spread = {"min": finite.min(), "max": finite.max(), "rms": np.sqrt(finite @ finite / finite.size)}
        for backend, entry in entries(documents, name):
            found = [*differences(facts, entry), *differences(spread, entry["values"])]
            faults += [f"{backend} {name}: {fault}" for fault in found]
    return faults


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def check_scheme(documents, tensors, scheme):
    """Here `tensors` have outputs as rows."""
    faults, signal, noise, bits = [], 0.0, 0.0, 0
    for name, tensor in tensors.items():
        original = matrices_of(name, tensor.astype(np.float32))
        clean = np.where(np.isfinite(original), original, np.float32(0))
        decoded = np.stack([oracle.round_trip(matrix, scheme) for matrix in clean])
        tensor_bits = len(original) * stored_bits(scheme, *original.shape[1:])
        expected = oracle.metrics(original, decoded) | {"bits_per_weight": tensor_bits / original.size}

        counted = np.isfinite(original) & np.isfinite(decoded)
        values = original[counted].astype(np.float64)
        errors = np.abs(decoded[counted] - values)
        signal, noise, bits = signal + values @ values, noise + errors @ errors, bits + tensor_bits
        for backend, entry in entries(documents, name):
            result = next(result for result in entry["results"] if result["scheme"] == scheme)
            found = [*differences(expected, result), *histogram_faults(result["error_histogram"], errors)]
            faults += [f"{backend} {name}: {fault}" for fault in found]

    pooled = {"sqnr_db": 10 * np.log10(signal / noise) if signal and noise else None, "bytes": -(-bits // 8)}
    for document in documents:
        total = next(total for total in document["totals"] if total["scheme"] == scheme)
        faults += [f"{document['backend']} total: {fault}" for fault in differences(pooled, total)]
    return faults


def assert_none(faults):
    assert not faults, "\n".join([f"{len(faults)} disagreements:", *faults[:12]])
