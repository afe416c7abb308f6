#pragma once

// The steps that treat each token on its own.

#include "core/compute/layer_kernels.h"
#include "core/inference/run.h"

namespace quantloupe::inference {

struct NormValues {
    std::vector<float> gains;
    std::vector<float> biases; ///< Empty for none.
    float epsilon = 0;
    bool centers = false;
};

/// Each run of as many channels as there are gains is normalized on its own.
Activations normalize(Run& run, const Activations& input, const NormValues& norm);
/// The model's kind of norm. `epsilon` overrides the model's own.
Activations normalize(Run& run, const Activations& input, const NormWeights& weights,
                      std::optional<float> epsilon = {});

/// The rotary embedding, on the channels from `firstChannel` of each head.
Activations rotate(Run& run, const Activations& input, const Rope& rope, std::int64_t headSize,
                   std::int64_t firstChannel = 0);

/// f(input), times `factors` if there are any.
Activations activate(Run& run, Nonlinearity kind, const Activations& input, const Activations& factors = {});

Activations add(Run& run, const Activations& left, const Activations& right);

/// The parts side by side. A part may come more than once.
Activations join(Run& run, const std::vector<Activations>& parts);

} // namespace quantloupe::inference
