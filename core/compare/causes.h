#pragma once

// The causes of excess error that can be proved by undoing them.

#include "core/compare/evidence.h"
#include "core/results/finding.h"

namespace quantloupe {

struct Explanation {
    FindingCode code = FindingCode::None;
    Severity severity = Severity::Error;
    std::string what; ///< Follows the tensor's name: "is 2 times its original".
    std::string expected;
    std::string found;
    ErrorSums undone;
};

/// The first cause that the evidence proves. For rescaled channels, the code is "moved-weights".
std::optional<Explanation> explainExcess(const Evidence& evidence);

/// For a pair whose matrices have each other's sides, square or not. `anchors` are in the copy.
std::optional<Explanation> explainByTranspose(const Examiner& examiner, const Intent& intent,
                                              std::span<const Rect> anchors);

} // namespace quantloupe
