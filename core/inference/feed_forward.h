#pragma once

#include "core/inference/projection.h"

namespace quantloupe::inference {

/// `options.skipsOutput` applies to its last projection.
Activations runFeedForward(Run& run, const FeedForwardWeights& weights, const Activations& input,
                           const ProjectionOptions& options = {});

/// The router, the experts that it chooses, and the shared expert. An expert that gets no token is not read.
Activations runExperts(Run& run, const LayerWeights& weights, const Activations& input);

} // namespace quantloupe::inference
