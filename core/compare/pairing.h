#pragma once

#include "core/opening/checkpoint.h"
#include "core/results/result.h"

namespace quantloupe {

struct TensorPair {
    std::shared_ptr<const Tensor> original;
    /// The copy's tensor, or a view that slices, joins or permutes its tensors to line up with the original.
    /// It has the original's shape and orientation, unless the checkpoints really disagree on them.
    std::shared_ptr<const Tensor> other;
    std::vector<std::string> otherNames;
};

struct Pairing {
    std::vector<TensorPair> pairs; ///< In the original's order. Both sides are readable.
    std::vector<SkippedTensor> unpaired;
    std::vector<Finding> findings;
};

struct PairingRequest {
    TensorFilter filter;           ///< On the original's names.
    std::vector<std::string> maps; ///< Each is REGEX=REPLACEMENT.
};

/// From headers, and a few rows of a head that only one side has. Throws a usage Error for a wrong map.
Pairing pairTensors(const Checkpoint& original, const Checkpoint& other, const PairingRequest& request);

} // namespace quantloupe
