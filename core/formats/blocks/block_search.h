#pragma once

// The search for scales and codes, which all block types share.

#include <array>
#include <cstdint>

namespace quantloupe::blocks {

/// The search takes this many values at a time: one block of a K type, or eight small blocks.
constexpr int batchSize = 256;
constexpr int mostRuns = 16;
constexpr int mostTrials = 64;

constexpr std::array<int, 16> nonLinearLevels{-127, -104, -83, -65, -49, -35, -22, -10,
                                              1,    13,   25,  38,  53,  69,  89,  113};

enum class Levels {
    Centred,   ///< scale * (code - half the number of codes)
    Offset,    ///< scale * code + offset
    NonLinear, ///< scale * nonLinearLevels[code]
};

/// `count` evenly spaced numbers from `first` to `last`.
struct Steps {
    float first = 0;
    float last = 0;
    int count = 2;

    constexpr float step() const { return (last - first) / static_cast<float>(count - 1); }
    constexpr float operator[](int index) const { return first + (step() * static_cast<float>(index)); }
};

/// What a type can store, and where to look for the best of that.
struct BlockRules {
    Levels levels = Levels::Centred;
    int codeBits = 0;
    int run = 0; ///< The values that share a scale: 16 or 32.
    /// Of the whole numbers that multiply a block's F16 units to give each run's scale and offset. They are
    /// signed unless there are offsets. 0 if a block is a single run.
    int factorBits = 0;
    /// How far a run's extreme values lie beyond the outermost levels in its trials, in steps between levels.
    /// With offsets, each reach at one end is tried with each at the other.
    Steps reaches;
    /// Without offsets, the extreme value is tried at the lowest level. This tries it at the highest too.
    bool bothSigns = false;
    /// The factors to try for a block's largest scale, and for its largest offset. At most mostRuns.
    Steps largestFactors;

    constexpr int trials() const
    {
        const int signs = bothSigns ? 2 : 1;
        return reaches.count * (levels == Levels::Offset ? reaches.count : signs);
    }
};

/// A run's scale is its scaleUnit times its scaleFactor, and its offset likewise. Units are finite F16
/// values, and the same for all runs of a block.
struct BatchChoice {
    std::array<std::uint8_t, batchSize> codes;
    std::array<float, mostRuns> scaleUnits;
    std::array<float, mostRuns> scaleFactors;
    std::array<float, mostRuns> offsetUnits;
    std::array<float, mostRuns> offsetFactors;
};

/// Takes whole blocks, of at most batchSize values in all. `weights` may be null, and so may `decoded`.
void searchBatch(const BlockRules& rules, const float* values, const float* weights, int count,
                 BatchChoice& choice, float* decoded);

} // namespace quantloupe::blocks
