#pragma once

#include "core/inference/run.h"

namespace quantloupe::inference {

/// Qwen3.5's linear attention, from a layer's normalized input to its output projection.
Activations runDeltaRule(Run& run, const DeltaRuleWeights& weights, const Activations& input);

} // namespace quantloupe::inference
