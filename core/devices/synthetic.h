#pragma once

// Made-up weights in memory, for timing and testing devices with no file.

#include "core/layouts/tensor.h"

namespace quantloupe {

/// Fills `out` with seeded, normally distributed elements of a compute type, or with their E4M3 codes.
void fillWithWeights(DType dtype, std::span<std::byte> out);

/// A plain matrix of such elements; for F8E4M3, block FP8.
std::shared_ptr<const Tensor> syntheticMatrix(DType dtype, Extent extent);

} // namespace quantloupe
