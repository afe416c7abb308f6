#pragma once

// Runtimes fuse some weights into one matrix, which then has one scale where the scheme has one for a matrix.

#include "core/formats/scheme.h"
#include "core/importance/importance.h"
#include "core/scheduling/scheduler.h"

namespace quantloupe {

/// The members of a fused set, or a weight that is in none. All have the same scheme.
struct WeightSet {
    const Scheme* scheme = nullptr;
    std::vector<const Tensor*> members;
    /// Its matrices are quantized a piece at a time, so even a lone weight needs its range beforehand.
    bool isReadInPieces = false;

    /// How often findSharedRanges() reads it: 0 if it shares nothing, and 2 if it searches.
    int sharingReads() const;
};

/// What to scale each matrix of a stack by. Empty for a set that shares nothing.
using SharedRanges = std::vector<Range>;

/// The range of all the members of each set; under `search`, the candidate that is best for them together.
std::vector<SharedRanges> findSharedRanges(std::span<const WeightSet* const> sets,
                                           const Importance* importance, Scheduler& scheduler);

} // namespace quantloupe
