#pragma once

#include "core/results/finding.h"
#include "core/results/name_folding.h"

namespace quantloupe {

/// Findings of one code and severity.
struct FindingGroup {
    FindingCode code = FindingCode::None;
    Severity severity = Severity::Note;
    std::vector<std::size_t> members; ///< Indices into the findings, in their order.
    std::vector<FoldedName> tensors;  ///< Of the members that name one.
};

/// Errors first, then warnings, then notes; otherwise in the order of their first members.
std::vector<FindingGroup> groupFindings(std::span<const Finding> findings);

} // namespace quantloupe
