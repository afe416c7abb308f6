#pragma once

#include "core/results/finding.h"

#include <vector>

namespace quantloupe {

/// What a check found, and what it could not look at.
struct CheckResult {
    std::string checkpoint; ///< Checkpoint::title
    bool headersOnly = false;
    std::size_t tensors = 0;
    std::uint64_t bytesScanned = 0;
    std::vector<Finding> findings;
    std::vector<std::string> notChecked; ///< Each is a sentence.
    /// The tensor-parallel sizes that leave blocks and groups whole. Nothing if the weights have neither.
    std::optional<std::vector<int>> tensorParallelSizes;
};

/// One sentence, for the terminal, the window and reports alike.
std::string checkVerdict(const CheckResult& result);
/// One sentence on CheckResult::tensorParallelSizes.
std::string tensorParallelText(const std::vector<int>& sizes);

} // namespace quantloupe
