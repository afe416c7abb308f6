#pragma once

// The quantized weights of one shard: reading, rounding, and the record of what they lost.

#include "core/results/statistics.h"
#include "core/writing/checkpoint_writer.h"
#include "core/writing/output_layout.h"
#include "core/writing/shared_ranges.h"

namespace quantloupe {

struct WeightLoss {
    ValueStats values;
    ErrorStats errors;
};

/// A set, and its members' arrays one after another, with their offsets in the shard.
struct PlacedSet {
    const WeightSet* set = nullptr;
    std::span<const StoredTensor> arrays;
};

/// What writeWeightSets() will hand to the scheduler for a set. Throws a usage Error if it cannot be packed.
std::uint64_t weightSetCost(const WeightSet& set);

/// Returns the loss of each member of each set. Throws an input Error at a weight that is NaN or infinite,
/// which no code stands for. `importance` may be null.
std::vector<WeightLoss> writeWeightSets(std::span<const PlacedSet> sets, const OutputLayout& layout,
                                        const Importance* importance, const OutputFile& file,
                                        Scheduler& scheduler);

} // namespace quantloupe
