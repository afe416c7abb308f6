#include "core/compute/cpu_kernels.h"
#include "core/formats/dtype_traits.h"

namespace quantloupe {
namespace {

/// Calls visit(index in the panel, value) for each element of `rect`, in row-major order.
template <typename Visit>
void forEachValue(const Panel& panel, const Rect& rect, Visit visit)
{
    constexpr std::int64_t stretch = 256;
    std::array<float, stretch> values; // NOLINT(*-member-init): filled before each use.
    for (std::int64_t row = rect.row; row < rect.endRow(); ++row) {
        for (std::int64_t col = rect.col; col < rect.endCol(); col += stretch) {
            const std::int64_t first = (row * panel.extent.cols) + col;
            const std::int64_t count = std::min(stretch, rect.endCol() - col);
            widenScalar(panel.dtype, panel.data + byteCount(panel.dtype, first), count, values.data());
            for (std::int64_t i = 0; i < count; ++i)
                visit(first + i, values[i]);
        }
    }
}

CandidateCosts costCandidatesReference(const Panel& panel, const Recipe& recipe, const Rect& part,
                                       Range range)
{
    const bool isWeighted = panel.colWeights != nullptr;
    const float gain = errorGain(range);
    constexpr Extent run{1, searchRun};
    CandidateCosts costs{};
    for (int candidate = 0; candidate < candidateCount; ++candidate) {
        const TileScale scale = tileScale(recipe, candidatesOf(recipe).applied(candidate, range), range);
        for (std::int64_t index = 0; index < part.extent().inTiles(run).area(); ++index) {
            const Rect rect = part.piece(run, index);
            std::int64_t col = rect.col;
            float sum = 0;
            forEachValue(panel, rect, [&](std::int64_t, float value) {
                sum += elementCost(recipe, scale, gain, value, isWeighted ? panel.colWeights[col++] : 1);
            });
            costs[candidate] += static_cast<double>(sum) * (isWeighted ? panel.rowWeights[rect.row] : 1);
        }
    }
    return costs;
}

Range rangeOfTile(const Panel& panel, const Tiling& tiling, const Rect& tile)
{
    if (tiling.tileIsOuter)
        return panel.outer;
    Range range;
    float extreme = 0;
    forEachValue(panel, tile, [&](std::int64_t, float value) {
        range.include(value);
        if (isFinite(value) && magnitude(value) > magnitude(extreme))
            extreme = value;
    });
    if (tiling.recipe.searches) {
        const CandidateCosts costs = costCandidatesReference(panel, tiling.recipe, tile, range);
        return candidatesOf(tiling.recipe).applied(cheapestCandidate(costs.data()), range);
    }
    return tiling.recipe.rule == ScaleRule::GgmlQ4 ? favouring(extreme) : range;
}

ValueStats summarizeReference(const Panel& panel)
{
    ValueStats values;
    forEachValue(panel, Rect::whole(panel.extent), [&](std::int64_t, float value) { values.add(value); });
    return values;
}

double weightedSquare(const Panel& panel, std::int64_t element, float original, float decoded)
{
    if (!isFinite(original) || !isFinite(decoded))
        return 0;
    const double error = static_cast<double>(decoded) - original;
    return error * error * panel.rowWeights[element / panel.extent.cols] *
           panel.colWeights[element % panel.extent.cols];
}

void quantizeReference(const QuantizeTask& task)
{
    const Panel& panel = task.panel;
    const Recipe& recipe = task.tiling.recipe;
    ErrorStats errors;
    if (panel.colWeights != nullptr)
        errors.weightedNoise = 0;
    const std::int64_t tiles = panel.extent.inTiles(task.tiling.tile).area();
    for (std::int64_t index = 0; index < tiles; ++index) {
        const Rect tile = Rect::whole(panel.extent).piece(task.tiling.tile, index);
        const TileScale scale = tileScale(recipe, rangeOfTile(panel, task.tiling, tile), panel.outer);
        ErrorStats ofTile;
        forEachValue(panel, tile, [&](std::int64_t element, float value) {
            const std::uint8_t code = encodeValue(recipe, scale, value);
            const float decoded = decodeValue(recipe, scale, code);
            if (!task.codes.empty())
                task.codes[element] = code;
            if (!task.tileErrors.empty())
                ofTile.add(value, decoded);
            if (task.errors != nullptr)
                errors.add(value, decoded);
            if (errors.weightedNoise)
                *errors.weightedNoise += weightedSquare(panel, element, value, decoded);
        });
        if (!task.scales.empty())
            task.scales[index] = scale;
        if (!task.tileErrors.empty())
            task.tileErrors[index] = {ofTile.signal, ofTile.noise};
    }
    if (task.errors != nullptr)
        *task.errors = errors;
}

void scaleRunsReference(float* values, std::size_t count, const float* scales, std::size_t run,
                        std::size_t skipped)
{
    for (std::size_t i = 0; i < count; ++i)
        values[i] *= scales[(skipped + i) / run];
}

} // namespace

const CpuKernels& referenceKernels()
{
    static constexpr CpuKernels kernels{"scalar",
                                        {widenScalar, narrowScalar, scaleRunsReference},
                                        summarizeReference,
                                        quantizeReference,
                                        costCandidatesReference};
    return kernels;
}

const HostCodec& scalarCodec()
{
    return referenceKernels().codec;
}

} // namespace quantloupe
