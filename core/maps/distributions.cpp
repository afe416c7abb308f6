#include "core/maps/distributions.h"

#include "core/formats/number_format.h"

#include <numeric>

namespace quantloupe {
namespace {

std::optional<Recipe> recipeOfCodes(const ElementSource& source)
{
    if (source.scheme) {
        const Scheme scheme = source.fittedScheme();
        return scheme.blocks == nullptr ? std::optional(scheme.recipe) : std::nullopt;
    }
    const auto type = source.tensor->planes()->scaledFp8Type();
    const auto spec = type ? fp8Spec(*type) : std::nullopt;
    return spec ? std::optional(Recipe{.spec = *spec}) : std::nullopt;
}

/// Between 96 and 194 bins. Their width is a power of two, so that no value is rounded across an edge.
Histogram evenBins(Range range)
{
    const double span = static_cast<double>(range.high) - range.low;
    const double width = span > 0 ? std::ldexp(1.0, std::ilogb(span / 96)) : 1;
    const auto first = static_cast<int>(std::floor(range.low / width));
    const auto last = static_cast<int>(std::floor(range.high / width));
    Histogram histogram;
    for (int edge = first; edge <= last + 1; ++edge)
        histogram.edges.push_back(edge * width);
    histogram.counts.resize(histogram.edges.size() - 1);
    return histogram;
}

} // namespace

CodeOrder::CodeOrder(const ElementSource& source)
{
    places.fill(-1);
    if (!source.hasCodes())
        return;
    if (const auto recipe = recipeOfCodes(source)) {
        const auto valueOf = [&](std::uint8_t code) { return codeValue(*recipe, code); };
        codes = codesOf(*recipe);
        std::erase_if(codes, [&](std::uint8_t code) { return !isFinite(valueOf(code)); });
        std::ranges::sort(codes, {}, [&](std::uint8_t code) {
            return std::pair(valueOf(code), !std::signbit(valueOf(code)));
        });
        std::ranges::transform(codes, std::back_inserter(values), valueOf);
    } else {
        codes.resize(std::size_t{1} << std::min(source.codeBits(), 8));
        std::iota(codes.begin(), codes.end(), 0);
    }
    for (int place = 0; place < std::ssize(codes); ++place)
        places.at(codes[place]) = place;
}

Distributions measureDistributions(const ElementSource& source, const Rect& window, Range range,
                                   const Execution& execution)
{
    Distributions found{.order = CodeOrder(source),
                        .values = evenBins(range),
                        .elements = static_cast<std::uint64_t>(window.area())};
    const double perWidth = 1 / (found.values.edges[1] - found.values.edges[0]);
    const double firstBin = found.values.edges.front() * perWidth;
    const auto lastBin = static_cast<double>(found.values.counts.size() - 1);
    std::vector<std::uint64_t> byCode(256);
    std::vector<std::uint64_t> zerosByCode(256);
    std::mutex counting;
    visitElements(source, window, execution, [&](const ElementRun& run) {
        const std::scoped_lock lock(counting);
        std::uint64_t zeros = 0;
        for (std::size_t at = 0; at < run.codes.size(); ++at) {
            const float value = run.original[at];
            if (!isFinite(value))
                continue;
            const double bin = std::clamp(std::floor(value * perWidth) - firstBin, 0.0, lastBin);
            ++found.values.counts[static_cast<std::size_t>(bin)];
            ++byCode[run.codes[at]];
            zerosByCode[run.codes[at]] += run.decoded[at] == 0 ? 1 : 0;
            zeros += value == 0 ? 1 : 0;
        }
        found.zeroValues += zeros;
    });

    found.codes.edges.resize(found.order.codes.size() + 1);
    std::iota(found.codes.edges.begin(), found.codes.edges.end(), 0);
    for (const std::uint8_t code : found.order.codes)
        found.codes.counts.push_back(byCode[code]);
    found.decodedToZero = std::reduce(zerosByCode.begin(), zerosByCode.end());
    if (const int place = found.order.places.at(std::ranges::max_element(zerosByCode) - zerosByCode.begin());
        found.decodedToZero > 0 && place >= 0)
        found.zeroPlace = place;
    if (!found.order.values.empty())
        found.saturated = found.codes.counts.front() + found.codes.counts.back();
    return found;
}

} // namespace quantloupe
