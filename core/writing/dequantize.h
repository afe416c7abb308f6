#pragma once

#include "core/compute/estimate.h"
#include "core/writing/checkpoint_writer.h"

namespace quantloupe {

struct DequantizeRequest {
    WriteOptions writing;
    /// BF16, F16 or F32 for every float. Without it quantized weights become BF16, and the rest stay.
    std::optional<DType> dtype;
    TensorFilter filter;
};

struct DequantizeResult {
    WriteResult written; ///< With all the findings.
    std::size_t tensors = 0;
    std::size_t dequantized = 0; ///< How many of them were quantized.
};

/// Writes plain safetensors under logical names, with the model's other files, by writeCheckpoint().
DequantizeResult dequantize(const Checkpoint& checkpoint, const DequantizeRequest& request,
                            const Execution& execution);

Workload workloadOf(const Checkpoint& checkpoint, const DequantizeRequest& request);

} // namespace quantloupe
