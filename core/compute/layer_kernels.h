#pragma once

// The vector loops of a model's layers, on the widest unit that this CPU has. A NaN in an input reaches the
// output. Pointers need neither alignment nor padding.

#include <cstdint>

namespace quantloupe {

enum class Nonlinearity : std::uint8_t { Sigmoid, Silu, GeluTanh };

struct LayerKernels {
    using Count = std::int64_t;

    float (*dot)(const float* left, const float* right, Count count);
    /// out = keep * out + factor * in
    void (*blend)(float* out, float keep, const float* in, float factor, Count count);
    float (*largest)(const float* values, Count count);

    // In these two, no value is above `top`. Powers below e^-60 count as 0, which keeps slow subnormal
    // numbers out of the products that follow.

    /// The sum of exp(value - top). Also puts each term into `powers`, unless that is null.
    float (*sumPowers)(const float* values, float top, float* powers, Count count);
    /// The sum of exp(value - top) * (value - other).
    float (*sumWeightedDifferences)(const float* values, const float* others, float top, Count count);

    /// out = f(in) * factors. Null `factors` stand for ones.
    void (*activate)(Nonlinearity kind, const float* in, const float* factors, float* out, Count count);
    /// Adds to the gradients of activate()'s `in` and `factors`.
    void (*activateBackward)(Nonlinearity kind, const float* in, const float* factors,
                             const float* outGradient, float* inGradient, float* factorGradient, Count count);
};

const LayerKernels& layerKernels();

} // namespace quantloupe
