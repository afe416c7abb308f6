#pragma once

// The option `search`. A candidate is the tile's range with each end moved, so tileScale() makes it a scale
// and zero point that the scheme can store.
//
// Backends work on the candidates side by side, and never split the sum of one, so all add the same terms in
// the same order: each row of a tile in runs of `searchRun` summed in F32, and the runs in double.

#include "core/formats/recipe.h"

#include <array>

namespace quantloupe {

inline constexpr int candidateCount = 32;
inline constexpr int searchRun = 64;
/// The plain scale's cost counts as this share of itself. The rest is more than a run's rounding, so a
/// candidate that wins is truly better.
inline constexpr double plainCostShare = 1 - 0x1p-16;

/// What each candidate multiplies the ends of a range by. The first changes nothing.
struct Candidates {
    std::array<float, candidateCount> low;
    std::array<float, candidateCount> high;

    constexpr Range applied(int index, Range range) const
    {
        return {range.low * low[index], range.high * high[index]};
    }
};

const Candidates& candidatesOf(const Recipe& recipe);

/// Each candidate's weighted squared error in a tile, with errors multiplied by errorGain().
using CandidateCosts = std::array<double, candidateCount>;

/// A power of two that brings a tile's values near 1, so that their squared errors fit F32.
QUANTLOUPE_PORTABLE float errorGain(Range tile)
{
    return 1 / clamped(floatOf(bitsOf(tile.amax()) & f32ExponentMask), 0x1p-126F, 0x1p126F);
}

/// One term of a run.
QUANTLOUPE_PORTABLE float elementCost(const Recipe& recipe, const TileScale& scale, float gain, float value,
                                      float colWeight)
{
    const float x = isFinite(value) ? value : 0;
    const float error = (decodeValue(recipe, scale, encodeValue(recipe, scale, x)) - x) * gain;
    return error * error * colWeight;
}

/// The first of the cheapest. `costs` has one for each candidate.
QUANTLOUPE_PORTABLE int cheapestCandidate(const double* costs)
{
    int best = 0;
    double least = costs[0] * plainCostShare;
    for (int index = 1; index < candidateCount; ++index) {
        best = costs[index] < least ? index : best;
        least = costs[index] < least ? costs[index] : least;
    }
    return best;
}

} // namespace quantloupe
