#include "core/compute/conformance.h"

#include "core/compute/conformance_panels.h"
#include "core/compute/cpu_backend.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/formats/scheme.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace quantloupe {
namespace {

/// Remembers the first thing that differs.
class Disagreement {
public:
    void at(std::string place) { m_place = std::move(place); }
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

/// All that a backend says of one panel.
struct PanelOutcome {
    ValueStats values;
    std::array<ErrorStats, 1> errors;
    std::vector<TileScale> scales;
    std::vector<std::uint8_t> codes;
    std::vector<TileError> tileErrors;
    ValueStats valuesOfQuantizing;
    ErrorStats errorsOfQuantizing;
};

/// Copies `bytes` to `next`, and moves that to where the next panel may start.
const std::byte* staged(std::span<const std::byte> bytes, std::byte*& next)
{
    std::ranges::copy(bytes, next);
    return std::exchange(next, next + roundUp(std::ssize(bytes), panelAlignment));
}

const float* stagedWeights(std::span<const float> weights, std::byte*& next)
{
    return weights.empty() ? nullptr : reinterpret_cast<const float*>(staged(std::as_bytes(weights), next));
}

/// All the samples go in one batch, as the many small tensors of a model do.
std::vector<PanelOutcome> runSamples(const Backend& backend, const Scheme& scheme)
{
    const std::vector<SamplePanel>& samples = samplePanels();
    std::size_t bytes = 0;
    for (const SamplePanel& sample : samples) {
        bytes += sample.bytes.size() +
                 (sizeof(float) * (sample.rowWeights.size() + sample.colWeights.size())) +
                 (3 * panelAlignment);
    }
    const auto worker = backend.createWorker();
    const std::span<std::byte> stage = worker->stage(bytes);
    // A kernel that counted what lies between panels would meet NaNs.
    std::ranges::fill(stage, std::byte{0xFF});

    std::vector<PanelOutcome> outcomes(samples.size());
    std::vector<Tiling> tilings(samples.size());
    std::vector<MeasureTask> measuring;
    std::vector<QuantizeTask> quantizing;
    std::byte* next = stage.data();
    for (std::size_t i = 0; i < samples.size(); ++i) {
        Panel panel{staged(samples[i].bytes, next), samples[i].dtype, samples[i].extent};
        panel.rowWeights = stagedWeights(samples[i].rowWeights, next);
        panel.colWeights = stagedWeights(samples[i].colWeights, next);
        panel.outer = referenceKernels().summarize(panel).range();
        tilings[i] = {scheme.recipe, scheme.tile, scheme.tile.rows == Scheme::whole && i % 2 == 0};

        PanelOutcome& outcome = outcomes[i];
        outcome.scales.resize(panel.extent.inTiles(scheme.tile).area());
        outcome.tileErrors.resize(outcome.scales.size());
        outcome.codes.resize(panel.extent.area());
        measuring.push_back({panel, {&tilings[i], 1}, &outcome.values, outcome.errors});
        quantizing.push_back({panel, tilings[i], outcome.scales, outcome.codes, outcome.tileErrors,
                              &outcome.valuesOfQuantizing, &outcome.errorsOfQuantizing});
    }
    worker->measure(measuring);
    worker->quantize(quantizing);
    return outcomes;
}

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

void compareTiles(Disagreement& check, const PanelOutcome& found, const PanelOutcome& expected)
{
    for (std::size_t tile = 0; tile < expected.scales.size(); ++tile) {
        check.equal("a scale's bits", bitsOf(found.scales[tile].scale), bitsOf(expected.scales[tile].scale));
        check.equal("a zero point", found.scales[tile].zero, expected.scales[tile].zero);
        check.near("a tile's signal", found.tileErrors[tile].signal, expected.tileErrors[tile].signal);
        check.near("a tile's noise", found.tileErrors[tile].noise, expected.tileErrors[tile].noise);
    }
    for (std::size_t element = 0; element < expected.codes.size(); ++element)
        check.equal<int>("a code", found.codes[element], expected.codes[element]);
}

/// Every code, under scales that round, overflow, vanish and are not finite.
std::vector<float> runDequantization(const Backend& backend, DequantizeTask task)
{
    constexpr std::array someScales{1.0F,    0.00123F,  -3.3F,
                                    0.0F,    0x1p-127F, 1e36F,
                                    1.7e-7F, 146.3F,    std::numeric_limits<float>::infinity()};
    std::vector<float> scales(task.tilesTouched().area());
    for (std::size_t tile = 0; tile < scales.size(); ++tile)
        scales[tile] = someScales.at(tile % someScales.size());

    const std::int64_t count = task.extent.area();
    const std::int64_t codeBytes = roundUp(count, panelAlignment);
    const auto worker = backend.createWorker();
    const std::span<std::byte> stage = worker->stage(codeBytes + byteCount(task.outType, count));
    for (std::int64_t i = 0; i < count; ++i)
        stage[i] = static_cast<std::byte>(i + (i / 256));
    task.codes = stage.data();
    task.scales = scales;
    task.out = &stage[codeBytes];
    worker->dequantize({&task, 1});

    std::vector<float> values(count);
    widenScalar(task.outType, task.out, count, values.data());
    // Which NaN a product is depends on the processor.
    std::ranges::replace_if(values, isNan, floatOf(f32QuietNan));
    return values;
}

} // namespace

std::vector<std::string> conformanceSchemes()
{
    std::vector<std::string> schemes{"e4m3:tensor",
                                     "e4m3:unscaled",
                                     "e2m1:unscaled",
                                     "int4:unscaled",
                                     "e5m2:channel:pow2",
                                     "e4m3:block128x128:scale=bf16",
                                     "e4m3fnuz:block3x50:scale=f16",
                                     "int8:channel",
                                     "int8:tensor:asym",
                                     "int8:group1",
                                     "int4:group128",
                                     "int4:group32:asym:scale=f16",
                                     "int4:group64:full:scale=bf16",
                                     "int3:group7:asym:pow2",
                                     "int2:block16x16:full",
                                     "int6:block64x1:pow2:scale=f16",
                                     "int4:group32:asym:scale=f16:search",
                                     "int3:channel:full:search",
                                     "e2m1:block3x50:pow2:search",
                                     "e4m3:tensor:scale=bf16:search"};
    for (const Preset& preset : presets())
        schemes.emplace_back(preset.name);
    for (const NumberFormat& format : numberFormats())
        schemes.push_back(fmt::format("{}:group24", format.name));
    return schemes;
}

ConformanceResult checkScheme(const Backend& backend, const std::string& scheme)
{
    const std::vector<PanelOutcome> found = runSamples(backend, parseScheme(scheme));
    const std::vector<PanelOutcome> expected =
        runSamples(*cpuBackend(referenceKernels()), parseScheme(scheme));
    Disagreement check;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        check.at(samplePanels()[i].name);
        compareValues(check, found[i].values, expected[i].values);
        compareTiles(check, found[i], expected[i]);
        compareErrors(check, found[i].errors[0], expected[i].errors[0]);
        check.at(samplePanels()[i].name + ", quantizing");
        compareValues(check, found[i].valuesOfQuantizing, expected[i].values);
        compareErrors(check, found[i].errorsOfQuantizing, expected[i].errors[0]);
    }
    return {scheme, check.text()};
}

ConformanceResult checkDequantization(const Backend& backend)
{
    constexpr std::array<DequantizeTask, 5> shapes{{
        {.extent = {130, 260}, .tile = {128, 128}},
        {.extent = {5, 2560}, .tile = {128, 128}, .skipped = {126, 0}},
        {.extent = {1, 4099}, .tile = {128, 128}, .skipped = {7, 100}},
        {.extent = {33, 48}, .tile = {2, 5}, .skipped = {1, 3}},
        {.extent = {3, 1}, .tile = {maxElements, maxElements}},
    }};
    const auto reference = cpuBackend(referenceKernels());
    Disagreement check;
    for (DequantizeTask task : shapes) {
        for (const DType codeType : fp8Types()) {
            for (const DType outType : {DType::BF16, DType::F16, DType::F32}) {
                task.codeType = codeType;
                task.outType = outType;
                check.at(fmt::format("{} to {}, {}x{}", dtypeName(codeType), dtypeName(outType),
                                     task.extent.rows, task.extent.cols));
                const std::vector<float> found = runDequantization(backend, task);
                const std::vector<float> expected = runDequantization(*reference, task);
                for (std::size_t i = 0; i < expected.size(); ++i)
                    check.equal("a value's bits", bitsOf(found[i]), bitsOf(expected[i]));
            }
        }
    }
    return {"dequantize", check.text()};
}

std::string disagreementOf(const std::string& place, const ValueStats& found, const ValueStats& expected)
{
    Disagreement check;
    check.at(place);
    compareValues(check, found, expected);
    return check.text();
}

std::string disagreementOf(const std::string& place, const ErrorStats& found, const ErrorStats& expected)
{
    Disagreement check;
    check.at(place);
    compareErrors(check, found, expected);
    return check.text();
}

} // namespace quantloupe
