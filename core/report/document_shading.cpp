#include "core/report/document_shading.h"

#include "core/results/colour_map.h"

#include <algorithm>
#include <cmath>

namespace quantloupe::document {
namespace {

std::vector<double> shadedValues(const std::vector<float>& values, double sign, bool onlyPositive)
{
    std::vector<double> shaded;
    for (const float value : values) {
        if (std::isfinite(value) && (value > 0 || !onlyPositive))
            shaded.push_back(sign * value);
    }
    return shaded;
}

} // namespace

Shading shadingOf(const Grid& grid)
{
    const bool inDecibels = grid.unit == "dB";
    std::vector<double> values = shadedValues(grid.values, inDecibels && grid.lowIsBad ? -1 : 1, false);
    if (values.empty())
        return {.lowIsBad = grid.lowIsBad};
    if (!inDecibels) {
        const auto [least, most] = std::ranges::minmax(values);
        return {std::floor(least), std::max(std::ceil(most), std::floor(least) + 1), false, grid.lowIsBad};
    }
    // Below 0 dB all is lost, as is most of it 20 dB short of what was expected.
    const auto [mildest, gravest] = peerSpan(values, grid.lowIsBad ? 0 : 20);
    return grid.lowIsBad ? Shading{-gravest, -mildest, false, true} : Shading{mildest, gravest};
}

Shading shadingOf(const PooledMap& map)
{
    const bool ofScales = map.kind == PooledMap::Kind::Scale;
    std::vector<double> values = shadedValues(map.values, 1, ofScales);
    if (values.empty())
        values.push_back(1);
    const auto [least, most] = std::ranges::minmax(values);
    const auto [low, high] = ofScales ? scaleSpan(least, most) : decibelSpan(least, most);
    return {low, high, ofScales, !ofScales};
}

} // namespace quantloupe::document
