#include "core/compute/disagreement.h"

#include "core/formats/dtype_traits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quantloupe {
namespace {

/// Remembers the first thing that differs.
class Disagreement {
public:
    explicit Disagreement(std::string place) : m_place(std::move(place)) {}

    const std::string& text() const { return m_text; }

    template <typename T>
    void equal(std::string_view what, T found, T expected)
    {
        if (found != expected)
            note(what, found, expected);
    }

    void near(std::string_view what, double found, double expected)
    {
        if (std::isnan(found) || std::abs(found - expected) > 1e-5 * std::abs(expected))
            note(what, found, expected);
    }

private:
    template <typename T>
    void note(std::string_view what, T found, T expected)
    {
        if (m_text.empty())
            m_text = fmt::format("{}: {} is {}, and the reference has {}", m_place, what, found, expected);
    }

    std::string m_place;
    std::string m_text;
};

void compareValues(Disagreement& check, const ValueStats& found, const ValueStats& expected)
{
    check.equal("the count of finite values", found.finite, expected.finite);
    check.equal("the count of other values", found.nonfinite, expected.nonfinite);
    check.equal("the minimum's bits", bitsOf(found.min), bitsOf(expected.min));
    check.equal("the maximum's bits", bitsOf(found.max), bitsOf(expected.max));
    check.near("the sum of squares", found.sumSquares, expected.sumSquares);
}

void compareErrors(Disagreement& check, const ErrorStats& found, const ErrorStats& expected)
{
    check.equal("count", found.count, expected.count);
    check.equal("flushed", found.flushed, expected.flushed);
    check.equal("nonfinite_decoded", found.nonfiniteDecoded, expected.nonfiniteDecoded);
    check.near("signal", found.signal, expected.signal);
    check.near("noise", found.noise, expected.noise);
    check.near("weighted_error", found.weightedNoise.value_or(-1), expected.weightedNoise.value_or(-1));
    check.near("the dot product", found.product, expected.product);
    check.near("the decoded energy", found.decodedEnergy, expected.decodedEnergy);
    check.near("max_abs_error", found.maxAbsError, expected.maxAbsError);
    check.equal("the histogram's top octave", found.octaves.top, expected.octaves.top);
    for (int bin = 0; bin < OctaveCounts::octaves; ++bin)
        check.equal("a bin of the histogram", found.octaves.counts[bin], expected.octaves.counts[bin]);
}

void compareTiles(Disagreement& check, const QuantizeTask& found, const QuantizeTask& expected)
{
    for (std::size_t tile = 0; tile < expected.scales.size(); ++tile) {
        check.equal("a scale's bits", bitsOf(found.scales[tile].scale), bitsOf(expected.scales[tile].scale));
        check.equal("a zero point", found.scales[tile].zero, expected.scales[tile].zero);
    }
    for (std::size_t tile = 0; tile < expected.tileErrors.size(); ++tile) {
        check.near("a tile's signal", found.tileErrors[tile].signal, expected.tileErrors[tile].signal);
        check.near("a tile's noise", found.tileErrors[tile].noise, expected.tileErrors[tile].noise);
    }
    if (const auto [wrong, right] = std::ranges::mismatch(found.codes, expected.codes);
        wrong != found.codes.end())
        check.equal<int>("a code", *wrong, *right);
}

/// All NaNs become one, since the bits of a NaN that a product gives depend on the processor.
std::vector<float> dequantizedValues(const DequantizeTask& task)
{
    std::vector<float> values(task.extent.area());
    fastestCodec().widen(task.outType, task.out, values.size(), values.data());
    std::ranges::replace_if(values, isNan, floatOf(f32QuietNan));
    return values;
}

} // namespace

std::string disagreementOf(const std::string& place, const ValueStats& found, const ValueStats& expected)
{
    Disagreement check(place);
    compareValues(check, found, expected);
    return check.text();
}

std::string disagreementOf(const std::string& place, const ErrorStats& found, const ErrorStats& expected)
{
    Disagreement check(place);
    compareErrors(check, found, expected);
    return check.text();
}

std::string disagreementOf(const std::string& place, const MeasureTask& done, Worker& reference)
{
    ValueStats values;
    std::vector<ErrorStats> errors(done.tilings.size());
    const MeasureTask again{done.panel, done.tilings, &values, errors};
    reference.measure({&again, 1});

    Disagreement check(place);
    compareValues(check, *done.values, values);
    for (std::size_t tiling = 0; tiling < errors.size(); ++tiling)
        compareErrors(check, done.errors[tiling], errors[tiling]);
    return check.text();
}

std::string disagreementOf(const std::string& place, const QuantizeTask& done, Worker& reference)
{
    std::vector<TileScale> scales(done.scales.size());
    std::vector<std::uint8_t> codes(done.codes.size());
    std::vector<TileError> tileErrors(done.tileErrors.size());
    ValueStats values;
    ErrorStats errors;
    const QuantizeTask again{done.panel,
                             done.tiling,
                             scales,
                             codes,
                             tileErrors,
                             &values,
                             done.errors != nullptr ? &errors : nullptr};
    reference.quantize({&again, 1});

    Disagreement check(place);
    if (done.values != nullptr)
        compareValues(check, *done.values, values);
    compareTiles(check, done, again);
    if (done.errors != nullptr)
        compareErrors(check, *done.errors, errors);
    return check.text();
}

std::string disagreementOf(const std::string& place, const DequantizeTask& done, Worker& reference)
{
    const std::span<std::byte> out = reference.stage(byteCount(done.outType, done.extent.area()));
    DequantizeTask again = done;
    again.out = out.data();
    reference.dequantize({&again, 1});
    if (std::equal(out.begin(), out.end(), done.out))
        return {};

    const std::vector<float> found = dequantizedValues(done);
    const std::vector<float> expected = dequantizedValues(again);
    Disagreement check(place);
    for (std::size_t i = 0; i < expected.size(); ++i)
        check.equal("a value's bits", bitsOf(found[i]), bitsOf(expected[i]));
    return check.text();
}

} // namespace quantloupe
