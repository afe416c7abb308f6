#include "core/compute/scale_search.h"

namespace quantloupe {
namespace {

/// Candidates in even steps above the plain scale, and in ever longer steps below it. Small tiles gain from
/// those nearby, where their values happen to lie nearer the grid; large ones from clipping their outliers.
struct Ladder {
    int larger = 0;      ///< How many are above.
    float rise = 0;      ///< Between those.
    float firstFall = 0; ///< Each that is below is the last over 1 + its fall.
    float growth = 0;    ///< Of the fall, up to `mostFall`.
    float skew = 0;      ///< Two in three move one end out and the other in, which moves the zero point.
};

constexpr float mostFall = 0.3F;

constexpr Candidates climb(const Ladder& ladder)
{
    Candidates candidates{{1}, {1}};
    float below = 1;
    float fall = ladder.firstFall;
    for (int index = 1; index < candidateCount; ++index) {
        if (index > ladder.larger) {
            below /= 1 + fall;
            fall = lesser(fall * ladder.growth, mostFall);
        }
        const float factor = index > ladder.larger ? below : 1 + (ladder.rise * static_cast<float>(index));
        const float skew = std::array{0.0F, ladder.skew, -ladder.skew}[index % 3];
        candidates.low[index] = factor * (1 + skew);
        candidates.high[index] = factor * (1 - skew);
    }
    return candidates;
}

// Fitted to a language model's weights, in groups, rows and whole matrices. From 2 bits to 8.
constexpr std::array symmetricCandidates{
    climb({0, 0, 0.05F, 1.06F}),      climb({3, 0.04F, 0.04F, 1.07F}),    climb({5, 0.035F, 0.025F, 1.1F}),
    climb({8, 0.025F, 0.02F, 1.15F}), climb({13, 0.011F, 0.012F, 1.28F}), climb({16, 0.006F, 0.007F, 1.42F}),
    climb({18, 0.004F, 0.004F, 1.6F})};
constexpr std::array asymmetricCandidates{
    climb({2, 0.06F, 0.05F, 1.06F, 0.2F}),     climb({3, 0.06F, 0.04F, 1.07F, 0.15F}),
    climb({3, 0.045F, 0.025F, 1.09F, 0.04F}),  climb({10, 0.015F, 0.012F, 1.2F, 0.01F}),
    climb({12, 0.013F, 0.01F, 1.24F, 0.005F}), climb({15, 0.007F, 0.006F, 1.35F, 0.002F}),
    climb({17, 0.004F, 0.003F, 1.5F, 0.001F})};
// A float format's grid repeats every octave, so a larger scale costs little and shifts the grid.
constexpr Candidates fp4Candidates = climb({16, 0.04F, 0.02F, 1.15F});
constexpr Candidates fp8Candidates = climb({28, 0.034F, 0.03F, 3});

} // namespace

const Candidates& candidatesOf(const Recipe& recipe)
{
    if (recipe.coding == Coding::Float)
        return recipe.bits == 4 ? fp4Candidates : fp8Candidates;
    return (recipe.rule == ScaleRule::Asymmetric ? asymmetricCandidates : symmetricCandidates)
        .at(recipe.bits - 2);
}

} // namespace quantloupe
