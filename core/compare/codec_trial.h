#pragma once

#include "core/compare/pair_measure.h"

namespace quantloupe {

/// Encodes a few rows of the original with NoiseModel::codec, and corrects the model by what they lose.
/// Encoding all would take many times as long as the comparison. `worker` is a Scheduler's.
void fitModelToCodec(MeasuredPair& pair, Worker& worker, DecodeContext& context);

} // namespace quantloupe
