#pragma once

// What tensors and the config are without quantization.

#include "core/engine/checkpoint.h"
#include "core/engine/conversion.h"

namespace quantloupe {

/// How a tensor is written as plain elements. `dtype` is for every float; without it a quantized weight
/// becomes BF16, and the rest stay. Throws an input Error if that needs values which cannot be read.
Conversion plainForm(const Checkpoint& checkpoint, const Tensor& tensor,
                     std::optional<DType> dtype = std::nullopt);

/// The name, type and shape of what a conversion gives.
StoredTensor plainArray(const Conversion& conversion);

/// The input's config without its quantization, and with `dtype` where it names a type.
Config plainConfig(const Checkpoint& checkpoint, std::optional<DType> dtype = std::nullopt);

} // namespace quantloupe
