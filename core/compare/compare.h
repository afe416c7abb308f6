#pragma once

#include "core/compare/pairing.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

class Importance;

/// Measures each pair, and says what explains its error and what changed in the files beside the weights.
/// `onTensor` gets each result in order, on the calling thread; Counterpart::cause may still change.
/// `importance` is of the original.
Analysis compare(const Checkpoint& original, const Checkpoint& other, const Pairing& pairing,
                 const Execution& execution, const std::function<void(const TensorAnalysis&)>& onTensor = {},
                 const Importance* importance = nullptr);

/// What a comparison means, in one sentence. It may be unfinished.
std::string comparisonVerdict(const Analysis& comparison);

} // namespace quantloupe
