#pragma once

#include "core/importance/importance_file.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// The entry of an importance file that is about a tensor.
struct ImportanceMatch {
    std::size_t entry = 0;
    /// Where the tensor is one expert, and the entry is of them all.
    std::optional<std::int64_t> expert;
    /// ggufPermutedHeads(), where the entry has the rows in their first order.
    std::int64_t permutedHeads = 0;
};

/// By name alone, for each matrix that has one: through prefixes, GGUF's names, and fused or stacked layers.
std::map<std::string, ImportanceMatch> matchImportance(std::span<const ImportanceEntry> entries,
                                                       const Checkpoint& checkpoint);

} // namespace quantloupe
