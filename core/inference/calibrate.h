#pragma once

#include "core/base/output.h"
#include "core/inference/model_weights.h"
#include "core/scheduling/execution.h"
#include "core/tokens/token_windows.h"

namespace quantloupe::inference {

struct Calibration {
    std::int64_t tensors = 0;
    std::int64_t unreachedExperts = 0;
    std::vector<TokenId> labels; ///< For each position, the next token that was drawn from the model.
};

/// Writes an importance file, from a pass forward and one backward. The loss is the cross entropy with labels
/// that are drawn from the model itself, so half of a weighted error estimates a KL divergence. Throws an
/// input Error if the model gives NaN or infinity. `title` names it there.
Calibration calibrate(const ModelWeights& model, const std::string& title, const TokenWindows& windows,
                      const OutputFile& file, bool withFeedback, const Execution& execution);

} // namespace quantloupe::inference
