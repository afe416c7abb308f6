#include "app/cli/error_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quantloupe::cli {
namespace {

constexpr std::array<std::string_view, 9> barEighths = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr int chartRows = 2;
/// No more than any histogram resolves below its largest error.
constexpr int chartOctaves = 20;
constexpr int widestBar = 3;
/// "  max 0.000123"
constexpr int remarkWidth = 14;

/// A bar for each octave up to [2^top, 2^(top + 1)), after one that gathers all smaller errors.
struct ChartAxis {
    int top = 0;
    int barWidth = 1;

    int bottom() const { return top - chartOctaves + 1; }
    int barOf(double error) const { return error > 0 ? std::max(0, std::ilogb(error) - bottom() + 1) : 0; }
};

/// In eighths of a row. Any count at all shows, so that the tail does.
std::vector<int> barHeights(const Histogram& histogram, const ChartAxis& axis)
{
    std::vector<double> counts(chartOctaves + 1);
    for (std::size_t bin = 0; bin < histogram.counts.size(); ++bin) {
        if (histogram.counts[bin] > 0)
            counts.at(axis.barOf(histogram.edges[bin])) += static_cast<double>(histogram.counts[bin]);
    }
    const double tallest = std::max(1.0, std::ranges::max(counts));
    std::vector<int> heights(counts.size());
    std::ranges::transform(counts, heights.begin(), [tallest](double count) {
        return static_cast<int>(std::ceil(count / tallest * 8 * chartRows));
    });
    return heights;
}

/// Powers of ten, each starting where it lies.
std::string axisLabels(const ChartAxis& axis)
{
    const double octavesPerDecade = std::log2(10);
    std::string text = "≤";
    int used = 1;
    for (int decade = static_cast<int>(std::ceil(axis.bottom() / octavesPerDecade));
         decade * octavesPerDecade < axis.top + 1; ++decade) {
        const int column =
            static_cast<int>(((decade * octavesPerDecade) - axis.bottom() + 1) * axis.barWidth);
        if (column <= used)
            continue;
        const std::string label =
            std::abs(decade) <= 2 ? fmt::format("{:g}", std::pow(10.0, decade)) : fmt::format("1e{}", decade);
        text += spaces(column - used) + "└" + label;
        used = column + 1 + static_cast<int>(label.size());
    }
    return text;
}

} // namespace

void printErrorChart(Console& out, std::span<const ChartSeries> series)
{
    double largest = 0;
    int labelWidth = 0;
    for (const ChartSeries& one : series) {
        largest = std::max(largest, one.errors.maxAbsError);
        labelWidth = std::max(labelWidth, Span(one.label).width() + 2);
    }
    if (largest == 0)
        return;
    const int room = out.width() - labelWidth - remarkWidth;
    const ChartAxis axis{std::ilogb(largest), std::clamp(room / (chartOctaves + 1), 1, widestBar)};

    out.line();
    out.line({{"How many weights have an error of each size", Style::Dim}});
    for (const ChartSeries& one : series) {
        const std::vector<int> heights = barHeights(one.errors.histogram(), axis);
        for (int row = chartRows - 1; row >= 0; --row) {
            std::string bars;
            for (const int height : heights)
                bars += repeated(barEighths.at(std::clamp(height - (8 * row), 0, 8)), axis.barWidth);
            if (row > 0) {
                bars.erase(bars.find_last_not_of(' ') + 1);
                out.line({spaces(labelWidth), {bars, Style::Accent}});
            } else {
                const Span label(one.label);
                out.line({label,
                          spaces(labelWidth - label.width()),
                          {bars, Style::Accent},
                          {fmt::format("  max {:.3g}", one.errors.maxAbsError), Style::Dim}});
            }
        }
    }
    out.line({spaces(labelWidth), {axisLabels(axis), Style::Dim}});
}

} // namespace quantloupe::cli
