#pragma once

#include "core/layouts/tensor.h"

namespace quantloupe {

/// The array of a tensor in one of GGUF's block types, whether or not that is decoded. Null for any other.
const StoredTensor* ggufBlocksOf(const Tensor& tensor);

} // namespace quantloupe
