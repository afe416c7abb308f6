#pragma once

#include "core/scheduling/scheduler.h"

namespace quantloupe {

/// A tensor to be given as plain elements of `dtype`: its own type if it is plain, or a compute type.
struct Conversion {
    const Tensor* tensor = nullptr;
    DType dtype = DType::F32;
    bool transposed = false; ///< Each of its matrices is given with rows and columns swapped.
};

/// Gets a stretch of conversion `index`'s bytes. Runs on several threads at once, in no fixed order.
using ConvertedBytes =
    std::function<void(std::size_t index, std::uint64_t offset, std::span<const std::byte>)>;

/// What convertTensors() will hand to the scheduler.
std::uint64_t conversionCost(std::span<const Conversion> conversions);

void convertTensors(std::span<const Conversion> conversions, Scheduler& scheduler,
                    const ConvertedBytes& sink);

/// All of one conversion, for a tensor that fits in memory.
std::vector<std::byte> convertedBytes(const Conversion& conversion, const Execution& execution);

} // namespace quantloupe
