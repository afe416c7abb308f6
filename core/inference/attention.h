#pragma once

#include "core/inference/run.h"

namespace quantloupe::inference {

/// A layer's attention, usual or latent, from its normalized input to its output projection.
Activations runAttention(Run& run, std::int64_t layer, const Activations& input);

} // namespace quantloupe::inference
