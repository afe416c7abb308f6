#pragma once

#include "core/layouts/tensor.h"

namespace quantloupe {

/// The array of a tensor in one of GGUF's block types. Null for any other.
const StoredTensor* ggufBlocksOf(const Tensor& tensor);

/// What the blocks of such a tensor are multiplied by in one matrix. Only NVFP4 may have another factor
/// than 1.
float ggufGlobalScale(const Tensor& tensor, std::int64_t matrix);

} // namespace quantloupe
