#include "core/compare/sample.h"

#include "core/compare/imatrix_cells.h"

#include <cstring>
#include <numeric>

namespace quantloupe {
namespace {

Panel floatPanelOf(std::span<const float> values, Extent extent)
{
    return {std::as_bytes(values).data(), DType::F32, extent};
}

double evenRoundingNoise(double step, std::int64_t count, double signal)
{
    return std::min(signal, static_cast<double>(count) * step * step / 12);
}

/// The least spacing of a tile's values, if the format is coarse enough for that to foretell its noise.
double leastStepOf(const Recipe& recipe, float scale)
{
    if (recipe.coding == Coding::Float)
        return recipe.bits == 8 ? 0 : scale / 2;
    return recipe.coding == Coding::Nf4 ? scale * 0.08 : scale;
}

/// A cell of usual size that is all zero, though its scheme would have kept it. Coarse codes are too noisy
/// for the usual limit to show that. Layouts with an allowance may round a cell's scale to 0.
bool isZeroedCell(const NoiseModel& model, const Sample& sample, std::int64_t cell, double usualNoise)
{
    const auto [signal, noise] = sample.measured[cell];
    if (model.allowance > 1 || noise < signal / 2 ||
        signal <= 2 * std::max(sample.expected.reference[cell], usualNoise))
        return false;
    bool isZero = true;
    sample.forEachIn(cell, [&](std::int64_t at) { isZero = isZero && sample.copy[at] == 0; });
    return isZero;
}

void markSuspects(const NoiseModel& model, Sample& sample)
{
    // Writers of coarse codes may neglect a quiet cell, or clip an outlier, for the good of the rest.
    const bool isCoarse = model.relativeNoise == 0;
    const std::vector<double>& reference = sample.expected.reference;
    const double usual =
        isCoarse ? std::reduce(reference.begin(), reference.end()) / static_cast<double>(reference.size())
                 : 0;
    sample.isSuspect.resize(reference.size());
    for (std::int64_t cell = 0; cell < std::ssize(reference); ++cell) {
        const double limit = suspectCellExcess * model.allowance * std::max(reference[cell], usual);
        const double noise = sample.measured[cell].noise;
        float largest = 0;
        if (isCoarse && noise > limit) {
            sample.forEachIn(cell, [&](std::int64_t at) {
                // Clipping leaves much of a weight. Only importance can make a writer give one up.
                const bool isLost = 10 * magnitude(sample.copy[at]) < magnitude(sample.original[at]);
                if (!isLost || model.followsImatrix)
                    largest = greater(magnitude(sample.copy[at] - sample.original[at]), largest);
            });
        }
        sample.isSuspect[cell] = noise - (static_cast<double>(largest) * largest) > limit ||
                                 isZeroedCell(model, sample, cell, usual);
    }
    if (model.followsImatrix)
        excuseImatrixCells(sample);
}

} // namespace

Sample Examiner::load(const Rect& rect) const
{
    Sample sample{rect, pair.model.cell, std::vector<float>(rect.area()), std::vector<float>(rect.area())};
    float* original = sample.original.data();
    float* copy = sample.copy.data();
    pair.original->decode(rect, original, context);
    pair.copy->decode(rect, copy, context);
    for (std::int64_t at = 0, end = rect.area(); at < end; ++at) {
        if (!isFinite(original[at]) || !isFinite(copy[at]))
            original[at] = copy[at] = 0;
    }
    sample.expected = expect(sample.original, rect.extent());
    sample.measured = sumCells(sample.original, sample.copy, rect.extent());
    markSuspects(pair.model, sample);
    return sample;
}

Expectation Examiner::expect(std::span<const float> values, Extent extent) const
{
    const NoiseModel& model = pair.model;
    const Extent cells = extent.inTiles(model.cell);
    Expectation expected{std::vector<double>(cells.area())};
    if (!model.scheme) {
        const double step = model.castType == DType::F16 ? f16Spec().minSubnormal() : 0;
        std::ranges::transform(sumCells(values, values, extent), expected.reference.begin(),
                               [&](TileError sums) {
                                   return (model.relativeNoise * sums.signal) +
                                          evenRoundingNoise(step, model.cell.area(), sums.signal);
                               });
        return expected;
    }

    const Extent tile = model.scheme->tile;
    const Extent tiles = extent.inTiles(tile);
    std::vector<TileScale> scales(tiles.area());
    std::vector<TileError> errors(tiles.area());
    std::byte* stage = worker.stage(values.size_bytes()).data();
    std::memcpy(stage, values.data(), values.size_bytes());
    const QuantizeTask task{
        {stage, DType::F32, extent, range}, {model.scheme->recipe, tile}, scales, {}, errors};
    worker.quantize({&task, 1});

    const double sharedStep = model.hasOneScale ? model.stepShare * range.amax() : 0;
    for (std::int64_t row = 0, index = 0; row < tiles.rows; ++row) {
        const std::int64_t rows = std::min(tile.rows, extent.rows - (row * tile.rows));
        for (std::int64_t col = 0; col < extent.cols; col += tile.cols, ++index) {
            const auto [signal, noise] = errors[index];
            const std::int64_t count = rows * std::min(tile.cols, extent.cols - col);
            const double simulated = std::max(noise, evenRoundingNoise(sharedStep, count, signal));
            const double step = leastStepOf(model.scheme->recipe, scales[index].scale);
            expected.simulatedNoise += model.codecShare * simulated;
            expected.reference[(row * cells.cols) + (col / model.cell.cols)] +=
                model.codecShare *
                std::max({simulated, model.relativeNoise * signal, evenRoundingNoise(step, count, signal)});
        }
    }
    return expected;
}

std::vector<TileError> Examiner::sumCells(std::span<const float> original, std::span<const float> copy,
                                          Extent extent) const
{
    const Extent cell = pair.model.cell;
    const Extent cells = extent.inTiles(cell);
    if (cell.cols == 1) {
        std::vector<TileError> sums(cells.area());
        for (std::int64_t row = 0, at = 0; row < extent.rows; ++row) {
            for (TileError& sum : std::span(sums).subspan(row / cell.rows * cells.cols, cells.cols)) {
                const double error = copy[at] - original[at];
                sum = {sum.signal + (static_cast<double>(original[at]) * original[at]),
                       sum.noise + (error * error)};
                ++at;
            }
        }
        return sums;
    }
    std::vector<RunSums> runs(extent.rows * cells.cols);
    meter.sumRuns(floatPanelOf(original, extent), copy.data(), cell.cols, runs.data());
    std::vector<TileError> sums(cells.area());
    for (std::int64_t row = 0; row < extent.rows; ++row) {
        TileError* sum = &sums[row / cell.rows * cells.cols];
        for (const RunSums& run : std::span(runs).subspan(row * cells.cols, cells.cols)) {
            sum->signal += run.signal;
            (sum++)->noise += run.noise;
        }
    }
    return sums;
}

PanelReview reviewPanel(const Examiner& examiner, const Rect& panel)
{
    const Sample sample = examiner.load(panel);
    const std::vector<double>& reference = sample.expected.reference;
    PanelReview review{sample.expected.simulatedNoise, std::reduce(reference.begin(), reference.end())};
    review.moved = sample.moved;
    for (std::int64_t cell = 0; cell < std::ssize(reference); ++cell) {
        if (!sample.isSuspect[cell])
            continue;
        if (review.firstSuspects.size() < PanelReview::namedCells)
            review.firstSuspects.push_back(sample.cellAt(cell));
        const double excess = sample.measured[cell].noise / reference[cell];
        if (review.suspects++ == 0 || excess > review.worstExcess) {
            review.worstExcess = excess;
            review.worstSuspect = sample.cellAt(cell);
        }
    }
    return review;
}

} // namespace quantloupe
