#pragma once

// What quantizers do to several tensors together, and what they must preserve in doing it.

#include "core/compare/judge.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// From the copy's config and metadata, and the recipe that llm-compressor leaves beside it.
Intent declaredIntent(const Checkpoint& copy);

struct JudgedPair {
    MeasuredPair pair;
    Range range;
    double energyGain = 1; ///< The copy's sum of squares over the original's.
    Judgement judgement;
};

/// Judges norms and biases again, in the light of the matrices of their layers.
void reviewLayers(const Checkpoint& original, const Intent& intent, std::span<JudgedPair> pairs,
                  const PairMeter& meter, Worker& worker);

} // namespace quantloupe
