#pragma once

#include "core/layouts/tensor.h"

namespace quantloupe {

struct StorageTotal {
    std::uint64_t tensors = 0;
    std::uint64_t weights = 0;
    std::uint64_t bytes = 0;

    void add(const TensorInfo& info)
    {
        ++tensors;
        weights += info.elements();
        bytes += info.storedBytes;
    }
};

} // namespace quantloupe
