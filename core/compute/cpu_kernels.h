#pragma once

#include "core/compute/backend.h"
#include "core/compute/scale_search.h"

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
    /// Leaves QuantizeTask::values alone. With no room for scales or codes, it only measures.
    void (*quantize)(const QuantizeTask& task);
    /// Of `part` of a tile whose whole range is `range`. The same bits from all kernels, for any panel.
    CandidateCosts (*costCandidates)(const Panel& panel, const Recipe& recipe, const Rect& part, Range range);
};

/// One element at a time, with sums in double: the definition that all backends are held to.
const CpuKernels& referenceKernels();

struct VectorTarget {
    std::string_view name;
    const CpuKernels* kernels; ///< Null if this CPU cannot run them.
};

/// The instruction sets in this build, widest first.
const std::vector<VectorTarget>& vectorTargets();

/// Those of the instruction set that a backend's host codec uses.
const CpuKernels& kernelsWith(const HostCodec& codec);

} // namespace quantloupe
