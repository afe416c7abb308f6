#pragma once

#include "core/opening/checkpoint.h"
#include "core/results/check_result.h"
#include "core/results/finding_groups.h"

namespace quantloupe {

/// What a comparison with the original adds to a check.
struct ComparedFindings {
    std::vector<Finding> findings;
    std::string verdict;
    /// For each finding, the counterpart of its tensor in Checkpoint::tensors, if it has one.
    std::vector<std::optional<std::size_t>> counterparts;
};

/// Findings as the window lists them. Grouping 40,000 takes too long for the window's thread.
struct FindingList {
    FindingList() = default;
    FindingList(const Checkpoint& checkpoint, CheckResult checked, const ComparedFindings& compared);

    const std::vector<Finding>& findings() const { return result.findings; }

    CheckResult result;            ///< With the comparison's findings after its own.
    std::size_t firstCompared = 0; ///< From here on, names and places are the original's.
    std::string verdict;
    std::string comparisonVerdict;
    std::vector<FindingGroup> groups;
    std::vector<std::size_t> order;                    ///< The members of all groups, as they are listed.
    std::vector<std::optional<std::size_t>> tensorOf;  ///< For each finding, in Checkpoint::tensors.
    std::vector<std::optional<std::size_t>> gravestOf; ///< For each tensor, its gravest error or warning.
    std::size_t errors = 0;
    std::size_t warnings = 0;
};

} // namespace quantloupe
