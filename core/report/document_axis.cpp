#include "core/report/document_axis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quantloupe::document {
namespace {

/// Of the values' range, at each end.
constexpr double axisMargin = 0.08;
/// Larger magnitudes, and smaller ones on a logarithmic axis, are drawn at an end.
constexpr double axisLimit = 1e30;

std::pair<double, double> finiteRangeOf(std::vector<double> values, double least)
{
    std::erase_if(values, [&](double value) { return !(value >= least && value <= axisLimit); });
    if (values.empty())
        return {1, 1};
    const auto [low, high] = std::ranges::minmax(values);
    return {low, high};
}

/// The multiples of 1, 2 or 5 times a power of ten, about seven of them.
void addEvenTicks(Axis& axis, double leastStep)
{
    constexpr int mostSteps = 9;
    const double wanted = std::max((axis.high - axis.low) / mostSteps, leastStep);
    const double decade = std::pow(10, std::floor(std::log10(wanted)));
    double step = 10 * decade;
    for (const double factor : {5, 2, 1})
        step = factor * decade >= wanted ? factor * decade : step;
    const double first = std::ceil(axis.low / step);
    for (int index = 0; index <= mostSteps && (first + index) * step <= axis.high; ++index) {
        const double value = (first + index) * step;
        axis.ticks.push_back({value, fmt::format("{:g}", value == 0 ? 0 : value)});
    }
}

} // namespace

double Axis::shareOf(double value) const
{
    if (!(value > low))
        return 0;
    return std::min(1.0, logarithmic ? std::log(value / low) / std::log(high / low)
                                     : (value - low) / (high - low));
}

Axis linearAxis(std::string title, const std::vector<double>& values)
{
    const auto [low, high] = finiteRangeOf(values, -axisLimit);
    const double margin = axisMargin * std::max({high - low, std::abs(high) / 4, 1e-6});
    Axis axis{std::move(title), low - margin, high + margin};
    addEvenTicks(axis, 0);
    std::erase_if(axis.ticks, [&](const Axis::Tick& tick) { return tick.value < 0 && low >= 0; });
    return axis;
}

Axis countingAxis(std::string title, const std::vector<double>& values)
{
    const auto [low, high] = finiteRangeOf(values, 0);
    const double margin = std::max(0.5, high * 1e-9);
    Axis axis{std::move(title), low - margin, high + margin};
    addEvenTicks(axis, 1);
    return axis;
}

Axis logarithmicAxis(std::string title, const std::vector<double>& values)
{
    const auto [least, high] = finiteRangeOf(values, 1 / axisLimit);
    const double low = std::max(least, high * 1e-6);
    // At least a decade, so that values that hardly differ look alike.
    const double decades = std::log10(high / low);
    const double margin = std::pow(10, std::max(axisMargin * decades, (1.1 - decades) / 2));
    Axis axis{std::move(title), low / margin, high * margin, true};
    std::vector<double> factors{1, 2, 5};
    if (decades > 2.5)
        factors = decades > 4 ? std::vector<double>{1} : std::vector<double>{1, 3};
    for (auto power = static_cast<int>(std::floor(std::log10(axis.low))); std::pow(10, power) <= axis.high;
         ++power) {
        for (const double factor : factors) {
            const double value = factor * std::pow(10, power);
            if (value >= axis.low && value <= axis.high)
                axis.ticks.push_back({value, fmt::format("{:g}", value)});
        }
    }
    return axis;
}

} // namespace quantloupe::document
