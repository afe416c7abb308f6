#pragma once

// The rotary position embedding, with the scalings that transformers defines.

#include <cstdint>
#include <vector>

namespace quantloupe {

class ModelSettings;

struct Rope {
    enum class Scaling : std::uint8_t { None, Linear, Llama3, Yarn, LongRope };

    /// `parameters` is what transformers calls `rope_parameters`, with `rope_theta` and both lengths of
    /// context filled in. `size` is the number of channels that are rotated in each head. Throws an input
    /// Error.
    static Rope read(const ModelSettings& parameters, std::int64_t size);

    /// In radians for each position, one for each pair of channels.
    std::vector<float> frequencies;
    /// LongRoPE uses these instead for a context of more than `shortContext` tokens. Else empty.
    std::vector<float> longFrequencies;
    std::int64_t shortContext = 0; ///< For YaRN too, the context before it was stretched.
    float magnitude = 1;           ///< Multiplies the rotated channels.
    /// A pair is two neighbouring channels. Else it has one channel from each half.
    bool isInterleaved = false;

    // What the frequencies were made from.
    double base = 0;
    Scaling scaling = Scaling::None;
    double stretch = 1; ///< Of Linear and Yarn.

    std::int64_t size() const { return 2 * std::ssize(frequencies); }
    const std::vector<float>& frequenciesFor(std::int64_t context) const
    {
        return context > shortContext && !longFrequencies.empty() ? longFrequencies : frequencies;
    }
};

/// YaRN's gain for a context that is stretched by `factor`.
double yarnGain(double factor, double weight = 1);

} // namespace quantloupe
