#include "core/inference/matrix_rounder.h"

#include "core/base/assertion.h"
#include "core/compute/cpu_backend.h"
#include "core/scheduling/parallel.h"

#include <array>

namespace quantloupe {
namespace {

/// With its codes, a piece stays in the second-level cache.
constexpr std::int64_t roundingPieceElements = 1 << 15;

/// Whole rows of one window.
struct RoundingPiece {
    MatrixView values;
    std::int64_t window = 0;
};

/// Each piece but a window's last has a multiple of `step` rows.
std::vector<RoundingPiece> cutForRounding(MatrixView values, std::int64_t context, std::int64_t step)
{
    std::vector<RoundingPiece> pieces;
    if (values.cols == 0)
        return pieces;
    const std::int64_t rows = roundUp(ceilDiv(roundingPieceElements, values.cols), step);
    for (std::int64_t start = 0; start < values.rows; start += context) {
        const std::int64_t end = std::min(start + context, values.rows);
        for (std::int64_t row = start; row < end; row += rows)
            pieces.push_back({values.rowRange(row, std::min(rows, end - row)), start / context});
    }
    return pieces;
}

std::array<float, 256> valuesOfAllCodes(const Recipe& recipe)
{
    std::array<float, 256> values{};
    const bool isInteger = recipe.coding != Coding::Float && recipe.coding != Coding::Nf4;
    for (int code = 0; code < (isInteger ? 256 : 1 << recipe.bits); ++code)
        values[code] = codeValue(recipe, static_cast<std::uint8_t>(code));
    return values;
}

MatrixView denseLike(MatrixView values, std::span<float> staged)
{
    return {staged.data(), values.rows, values.cols, values.cols};
}

template <typename Change>
void copyChanged(MatrixView from, MatrixView to, const Change& change)
{
    for (std::int64_t row = 0; row < from.rows; ++row)
        std::transform(from.row(row), from.row(row) + from.cols, to.row(row), change);
}

Panel panelOfStaged(std::span<const float> staged, Extent extent, Range outer)
{
    return {.data = std::as_bytes(staged).data(), .extent = extent, .outer = outer};
}

/// `range` holds 0.
ClippingCount countOutside(MatrixView values, Range range)
{
    constexpr std::int32_t infinity = f32ExponentMask;
    std::int32_t largest = 0; // The bits of magnitudes have the order of their values.
    ClippingCount count{.limit = range.amax()};
    for (std::int64_t row = 0; row < values.rows; ++row) {
        std::int32_t finite = 0;
        std::int32_t clipped = 0;
        for (const float value : std::span(values.row(row), values.cols)) {
            const auto size = static_cast<std::int32_t>(bitsOf(magnitude(value)));
            const std::int32_t counts = size < infinity ? 1 : 0;
            largest = std::max(largest, size & -counts);
            finite += counts;
            clipped += counts & ((value < range.low ? 1 : 0) | (value > range.high ? 1 : 0));
        }
        count.values += finite;
        count.clipped += clipped;
    }
    count.largest = floatOf(largest);
    return count;
}

ClippingCount mergedCounts(std::span<const ClippingCount> counts)
{
    ClippingCount total;
    for (const ClippingCount& count : counts)
        total.merge(count);
    return total;
}

} // namespace

void ClippingCount::merge(const ClippingCount& other)
{
    if (limit == 0 || other.largest * limit > largest * other.limit) {
        limit = other.limit;
        largest = other.largest;
    }
    clipped += other.clipped;
    values += other.values;
}

std::span<float> MatrixRounder::Buffers::stage(std::int64_t count)
{
    return {reinterpret_cast<float*>(worker->stage(count * sizeof(float)).data()),
            static_cast<std::size_t>(count)};
}

void MatrixRounder::Buffers::roundStaged(std::span<float> staged, const Panel& panel, const Tiling& tiling,
                                         std::span<const float> codeValues)
{
    const auto [rows, cols] = panel.extent;
    const Extent tile = tiling.tile.clippedTo(panel.extent);
    const Extent grid = panel.extent.inTiles(tile);
    scales.resize(grid.area());
    codes.resize(staged.size());
    ValueStats values;
    const QuantizeTask task{
        .panel = panel, .tiling = tiling, .scales = scales, .codes = codes, .values = &values};
    worker->quantize({&task, 1});

    // They got the code of 0.
    std::vector<std::pair<std::size_t, float>> nonfinite;
    for (std::size_t index = 0; nonfinite.size() < values.nonfinite; ++index) {
        if (!isFinite(staged[index]))
            nonfinite.emplace_back(index, staged[index]);
    }
    for (std::int64_t row = 0; row < rows; ++row) {
        const TileScale* next = &scales[row / tile.rows * grid.cols];
        const std::int64_t end = (row + 1) * cols;
        for (std::int64_t start = row * cols; start < end; start += tile.cols) {
            const TileScale scale = *next++;
            std::transform(codes.data() + start, codes.data() + std::min(start + tile.cols, end),
                           staged.data() + start, [table = codeValues.data(), scale](std::uint8_t code) {
                               return (table[code] - scale.zero) * scale.scale;
                           });
        }
    }
    for (const auto& [index, value] : nonfinite)
        staged[index] = value;
}

void MatrixRounder::forEachPiece(std::size_t count, const Execution& execution,
                                 const std::function<void(std::size_t, Buffers&)>& work)
{
    if (!m_cpu)
        m_cpu = cpuBackend(kernelsWith(execution.backend->hostCodec()));
    const int threads = execution.threads > 0 ? execution.threads : defaultThreads();
    while (std::ssize(m_buffers) < threads)
        m_buffers.push_back({.worker = m_cpu->createWorker()});
    inParallel(count, threads, [&](std::size_t index, int thread) { work(index, m_buffers[thread]); });
}

void MatrixRounder::round(const Scheme& scheme, MatrixView values, std::int64_t context,
                          const Execution& execution)
{
    if (values.rows == 0)
        return;
    QUANTLOUPE_ASSERT(context > 0);
    const Recipe& recipe = scheme.recipe;
    const bool isUnscaled = recipe.rule == ScaleRule::Unscaled;
    const bool spansWindow = scheme.tile.rows >= context && scheme.tile.cols >= values.cols &&
                             !scheme.flattened && !recipe.searches && recipe.rule != ScaleRule::GgmlQ4;
    // So many rows are whole tiles.
    const std::int64_t step = scheme.flattened ? scheme.tile.cols : std::min(scheme.tile.rows, context);
    const std::vector<RoundingPiece> pieces = cutForRounding(values, context, spansWindow ? 1 : step);
    const auto stagePiece = [&](std::size_t index, Buffers& buffers) {
        const MatrixView piece = pieces[index].values;
        const std::span<float> staged = buffers.stage(piece.rows * piece.cols);
        copyChanged(piece, denseLike(piece, staged), std::identity());
        return staged;
    };

    std::vector<Range> ofWindow(ceilDiv(values.rows, context));
    if ((spansWindow && !isUnscaled) || recipe.rule == ScaleRule::Nvfp4) {
        std::vector<ValueStats> ofPiece(pieces.size());
        forEachPiece(pieces.size(), execution, [&](std::size_t index, Buffers& buffers) {
            const std::span<const float> staged = stagePiece(index, buffers);
            const MeasureTask task{.panel = panelOfStaged(staged, {1, std::ssize(staged)}, {}),
                                   .values = &ofPiece[index]};
            buffers.worker->measure({&task, 1});
        });
        for (std::size_t index = 0; index < pieces.size(); ++index)
            ofWindow[pieces[index].window].merge(ofPiece[index].range());
    }

    const std::array codeValues = valuesOfAllCodes(recipe);
    forEachPiece(pieces.size(), execution, [&](std::size_t index, Buffers& buffers) {
        const auto& [piece, window] = pieces[index];
        const std::span<float> staged = stagePiece(index, buffers);
        const Extent extent =
            scheme.flattened ? Extent{1, std::ssize(staged)} : Extent{piece.rows, piece.cols};
        buffers.roundStaged(staged, panelOfStaged(staged, extent, ofWindow[window]),
                            {recipe, scheme.tile, spansWindow}, codeValues);
        copyChanged(denseLike(piece, staged), piece, std::identity());
    });
}

ClippingCount MatrixRounder::roundStatic(const Scheme& scheme, StaticScale scale, MatrixView values,
                                         const Execution& execution)
{
    // The values are divided by the scale here, so the kernels see a tensor whose own scale is 1.
    Tiling tiling{scheme.recipe, scheme.tile};
    Recipe& recipe = tiling.recipe;
    if (recipe.coding == Coding::Integer) {
        recipe.high = static_cast<float>((1 << (recipe.bits - 1)) - 1);
        recipe.low = -recipe.high - 1;
    }
    Range codes{recipe.low, recipe.high};
    if (recipe.rule == ScaleRule::Nvfp4)
        codes = {-448 * recipe.high, 448 * recipe.high};
    else
        recipe.rule = ScaleRule::Unscaled;
    const auto encode = [scale](float value) { return (value / scale.scale) + scale.zero; };
    const auto decode = [scale](float code) { return (code - scale.zero) * scale.scale; };

    const std::array codeValues = valuesOfAllCodes(recipe);
    const std::vector<RoundingPiece> pieces = cutForRounding(values, values.rows, 1);
    std::vector<ClippingCount> counts(pieces.size());
    forEachPiece(pieces.size(), execution, [&](std::size_t index, Buffers& buffers) {
        const MatrixView piece = pieces[index].values;
        counts[index] = countOutside(piece, {decode(codes.low), decode(codes.high)});
        const std::span<float> staged = buffers.stage(piece.rows * piece.cols);
        copyChanged(piece, denseLike(piece, staged), encode);
        buffers.roundStaged(staged, panelOfStaged(staged, {piece.rows, piece.cols}, codes), tiling,
                            codeValues);
        copyChanged(denseLike(piece, staged), piece, decode);
    });
    return mergedCounts(counts);
}

ClippingCount clipMagnitudes(MatrixView values, float bound, const Execution& execution)
{
    const std::vector<RoundingPiece> pieces = cutForRounding(values, values.rows, 1);
    std::vector<ClippingCount> counts(pieces.size());
    inParallel(pieces.size(), execution.threads, [&](std::size_t index, int /*thread*/) {
        const MatrixView piece = pieces[index].values;
        counts[index] = countOutside(piece, {-bound, bound});
        if (counts[index].clipped > 0) {
            copyChanged(piece, piece, [bound](float value) {
                return isFinite(value) ? clamped(value, -bound, bound) : value;
            });
        }
    });
    return mergedCounts(counts);
}

} // namespace quantloupe
