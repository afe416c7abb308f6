#pragma once

#include "core/compute/backend.h"

#include <string_view>
#include <vector>

namespace quantloupe {

/// The loops of one instruction set.
struct CpuKernels {
    std::string_view name;
    HostCodec codec;

    /// Vector kernels keep sums of squares in F32 lanes and give NaN no thought, so their results hold for
    /// ordinary panels only. The CPU backend knows which those are, and gives the others to the reference.
    ValueStats (*summarize)(const Panel& panel);
    ErrorStats (*measure)(const Panel& panel, const Tiling& tiling);
    void (*quantize)(const QuantizeTask& task);
};

/// One element at a time, with sums in double: the definition that all backends are held to.
const CpuKernels& referenceKernels();

struct VectorTarget {
    std::string_view name;
    const CpuKernels* kernels; ///< Null if this CPU cannot run them.
};

/// The instruction sets in this build, widest first.
const std::vector<VectorTarget>& vectorTargets();

} // namespace quantloupe
