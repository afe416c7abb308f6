#pragma once

#include "core/engine/checkpoint.h"
#include "core/engine/execution.h"

namespace quantloupe {

struct DequantizeRequest {
    std::filesystem::path output; ///< A folder.
    /// BF16, F16 or F32 for every float. Without it quantized weights become BF16, and the rest stay.
    std::optional<DType> dtype;
    TensorFilter filter;
    std::uint64_t maxShardBytes = 5'000'000'000;
    /// Replace the checkpoint in a folder that is not empty. Unrelated files in it stay.
    bool force = false;
    bool dryRun = false;
};

struct WrittenFile {
    std::string name; ///< Relative to the output folder.
    std::uint64_t bytes = 0;
};

/// What was written, or in a dry run what would be.
struct DequantizeResult {
    std::vector<WrittenFile> files;
    std::uint64_t bytes = 0;
    std::uint64_t freeBytes = 0; ///< On the output's file system, before writing.
    std::size_t tensors = 0;
    std::size_t dequantized = 0; ///< How many of them were quantized.
    std::vector<Finding> findings;
};

/// Writes plain safetensors under logical names, with the model's other files. The output appears by
/// rename when it is whole; a failed or cancelled job leaves nothing.
DequantizeResult dequantize(const Checkpoint& checkpoint, const DequantizeRequest& request,
                            const Execution& execution);

} // namespace quantloupe
