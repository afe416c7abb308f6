#pragma once

// Results summed up by what their tensors share, for the terminal and reports alike. They point into them.

#include "core/results/name_folding.h"
#include "core/results/plan.h"
#include "core/results/result.h"

namespace quantloupe {

/// A plan's tensors that have one scheme.
struct SchemeShare {
    std::string_view scheme;
    std::vector<NameToFold> names;
    double elements = 0;
    std::uint64_t bytes = 0;
    double error = 0;

    double bitsPerWeight() const { return 8 * static_cast<double>(bytes) / elements; }
};

/// From the fewest bits to the most.
std::vector<SchemeShare> schemeShares(const Plan& plan);

/// A comparison's tensors that have one layout in the copy, and one cause.
struct CauseTotal {
    std::string_view layout;
    FindingCode cause = FindingCode::None;
    std::uint64_t tensors = 0;
    SchemeResult result;
    double expectedSignal = 0;
    double expectedNoise = 0;

    std::optional<double> expectedSqnrDb() const { return decibels(expectedSignal, expectedNoise); }
};

std::vector<CauseTotal> causeTotals(const Analysis& comparison);
/// At most `count` of the tensors that lose anything, the worst first. Each has a counterpart.
std::vector<const TensorAnalysis*> lowestSqnrPairs(const Analysis& comparison, std::size_t count);

} // namespace quantloupe
