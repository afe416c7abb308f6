#pragma once

#include "core/compute/estimate.h"
#include "core/writing/checkpoint_writer.h"

namespace quantloupe {

struct DequantizeRequest {
    WriteOptions writing;
    /// BF16, F16 or F32 for every float. Without it, only quantized weights change: to the model's type.
    std::optional<DType> dtype;
    TensorFilter filter;
};

struct DequantizeResult {
    WriteResult written; ///< With all the findings.
    std::size_t tensors = 0;
    std::size_t dequantized = 0;     ///< How many of them were quantized.
    DType decodedType = DType::BF16; ///< What those became.
};

/// Writes plain safetensors under logical names, with the model's other files, by writeCheckpoint().
DequantizeResult dequantize(const Checkpoint& checkpoint, const DequantizeRequest& request,
                            const Execution& execution);

Workload workloadOf(const Checkpoint& checkpoint, const DequantizeRequest& request);

} // namespace quantloupe
