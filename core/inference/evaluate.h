#pragma once

#include "core/inference/candidates.h"
#include "core/tokens/token_windows.h"

namespace quantloupe::inference {

/// What all of them can read.
TokenLimits limitsOf(const Candidate& original, std::span<const Candidate> candidates);

/// Takes all models through each layer in turn, and then compares their predictions. `onLayer` may be empty.
Evaluation evaluate(const Candidate& original, std::span<const Candidate> candidates,
                    const TokenWindows& windows, const Execution& execution,
                    const std::function<void(const Evaluation&)>& onLayer = {});

} // namespace quantloupe::inference
