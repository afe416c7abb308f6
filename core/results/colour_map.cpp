#include "core/results/colour_map.h"

#include "core/base/assertion.h"
#include "core/results/quantile.h"
#include "core/results/verdict.h"

#include <algorithm>
#include <cmath>

namespace quantloupe {

ColourSpan decibelSpan(double least, double most)
{
    constexpr double leastDecibels = 3;
    const double margin = std::max(0.0, leastDecibels - most + least) / 2;
    return {least - margin, most + margin};
}

ColourSpan scaleSpan(double least, double most)
{
    constexpr double leastRatio = 2;
    const double margin = std::sqrt(std::max(1.0, leastRatio * least / most));
    return {least / margin, most * margin};
}

ColourSpan peerSpan(std::vector<double>& severities, double ceiling)
{
    QUANTLOUPE_ASSERT(!severities.empty());
    const double median = interpolatedQuantile(severities, 0.5);
    // The mild end ignores the best few, or luck in one tensor would make all the rest look bad.
    const double mildest = std::min(median - standoutGapDb, interpolatedQuantile(severities, 0.25));
    return {mildest, std::max(median + standoutGapDb, std::min(std::ranges::max(severities), ceiling))};
}

} // namespace quantloupe
