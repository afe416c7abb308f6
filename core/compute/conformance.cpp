#include "core/compute/conformance.h"

#include "core/compute/conformance_panels.h"
#include "core/compute/cpu_backend.h"
#include "core/compute/disagreement.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/formats/scheme.h"

#include <fmt/core.h>

#include <utility>

namespace quantloupe {
namespace {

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
std::string checkSamples(const Backend& backend, const Scheme& scheme, std::span<const SamplePanel> samples)
{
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

    const auto reference = cpuBackend(referenceKernels())->createWorker();
    for (std::size_t i = 0; i < samples.size(); ++i) {
        std::string text = disagreementOf(samples[i].name, measuring[i], *reference);
        if (text.empty())
            text = disagreementOf(samples[i].name + ", quantizing", quantizing[i], *reference);
        if (!text.empty())
            return text;
    }
    return {};
}

/// Every code, under scales that round, overflow, vanish and are not finite.
std::string checkCodes(const Backend& backend, DequantizeTask task)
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

    const std::string place = fmt::format("{} to {}, {}x{}", dtypeName(task.codeType),
                                          dtypeName(task.outType), task.extent.rows, task.extent.cols);
    return disagreementOf(place, task, *cpuBackend(referenceKernels())->createWorker());
}

/// Every type of code to every type of value.
std::string checkShapes(const Backend& backend, std::span<const DequantizeTask> shapes)
{
    for (DequantizeTask task : shapes) {
        for (const DType codeType : fp8Types()) {
            for (const DType outType : {DType::BF16, DType::F16, DType::F32}) {
                task.codeType = codeType;
                task.outType = outType;
                if (std::string text = checkCodes(backend, task); !text.empty())
                    return text;
            }
        }
    }
    return {};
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
    for (const Preset& preset : presets()) {
        if (preset.blocks == nullptr) // No backend runs a block codec.
            schemes.emplace_back(preset.name);
    }
    for (const NumberFormat& format : numberFormats())
        schemes.push_back(fmt::format("{}:group24", format.name));
    return schemes;
}

ConformanceResult checkScheme(const Backend& backend, const std::string& scheme)
{
    return {scheme, checkSamples(backend, parseScheme(scheme), samplePanels())};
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
    return {"dequantize", checkShapes(backend, shapes)};
}

std::string checkBriefly(const Backend& backend)
{
    // Every fifth sample gives all three types, with and without weights.
    std::vector<SamplePanel> samples;
    for (std::size_t i = 0; i < samplePanels().size(); i += 5)
        samples.push_back(samplePanels()[i]);
    for (const char* scheme : {"fp8", "int8:tensor", "nvfp4", "nf4", "q4_0", "int4:group32:asym:search"}) {
        if (const std::string text = checkSamples(backend, parseScheme(scheme), samples); !text.empty())
            return fmt::format("{} on {}", scheme, text);
    }
    const DequantizeTask shape{.extent = {5, 300}, .tile = {128, 128}, .skipped = {126, 0}};
    return checkShapes(backend, {&shape, 1});
}

} // namespace quantloupe
