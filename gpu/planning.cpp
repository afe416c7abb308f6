// From a backend's tasks to the kernels' jobs, and from their answers back. How a panel is shared among
// blocks follows from its own shape, so its sums do not depend on what else is in the batch.

#include "core/base/error.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "gpu/batch.h"

namespace quantloupe::gpu {
namespace {

/// Everything about a panel fits, since it has at most maxPanelElements.
std::uint32_t narrow32(std::int64_t value)
{
    return static_cast<std::uint32_t>(value);
}

std::uint32_t blocksFor(std::int64_t elements)
{
    return narrow32(ceilDiv(elements, blockElements));
}

template <typename Task>
std::vector<std::uint64_t> placePanels(Batch& batch, std::span<const Task> tasks)
{
    std::vector<std::uint64_t> offsets;
    for (const Task& task : tasks)
        offsets.push_back(
            batch.placeInput({task.panel.data, byteCount(task.panel.dtype, task.panel.extent.area())}));
    return offsets;
}

TileJob tileJob(const Panel& panel, const Tiling& tiling, std::uint64_t values)
{
    if (panel.colWeights != nullptr || tiling.recipe.searches)
        throw deviceError("CUDA has no importance and no search yet; use --device cpu.");
    // A tile whose range is given needs no team to find it, so it is cut up for all the blocks to share.
    const Extent extent = tiling.tileIsOuter ? Extent{1, panel.extent.area()} : panel.extent;
    const Extent tile = (tiling.tileIsOuter ? Extent{1, blockElements} : tiling.tile).clippedTo(extent);
    const Extent grid = extent.inTiles(tile);

    // Up to this many chunks, a warp for each tile beats the barriers that a whole block would need.
    constexpr std::int64_t mostChunksForWarp = 1024;
    const std::int64_t chunksAcross = ceilDiv(tile.cols, chunkElements);
    const std::int64_t chunks = tile.rows * chunksAcross;
    const std::uint32_t team =
        chunks > mostChunksForWarp ? blockThreads : std::min(std::bit_ceil(narrow32(chunks)), warpThreads);
    const std::uint32_t teams = blockThreads / team;
    const std::int64_t rounds = std::max<std::int64_t>(blockElements / (teams * chunks * chunkElements), 1);

    return {.dtype = panel.dtype,
            .values = values,
            .rows = narrow32(extent.rows),
            .cols = narrow32(extent.cols),
            .recipe = tiling.recipe,
            .outer = panel.outer,
            .rangeIsOuter = tiling.tileIsOuter,
            .tileRows = narrow32(tile.rows),
            .tileCols = narrow32(tile.cols),
            .tiles = narrow32(grid.area()),
            .tilesAcross = Divisor(narrow32(grid.cols)),
            .chunksAcross = Divisor(narrow32(chunksAcross)),
            .teamThreads = team,
            .tilesPerBlock = teams * narrow32(rounds)};
}

std::uint32_t blocksFor(const TileJob& job)
{
    return narrow32(ceilDiv(job.tiles, job.tilesPerBlock));
}

void addSummary(Batch& batch, const Panel& panel, std::uint64_t values, ValueStats& out)
{
    const std::uint32_t blocks = blocksFor(panel.extent.area());
    const std::uint64_t stats = batch.placeResults<ValueStats>(blocks);
    batch.add(Kernel::Summarize, SummarizeJob{0, narrow32(panel.extent.area()), panel.dtype, values, stats},
              blocks);
    batch.onResults([&out, stats, blocks](const Batch::Results& results) {
        out = {};
        for (const ValueStats& block : results.at<ValueStats>(stats, blocks))
            out.merge(block);
    });
}

void addMeasurement(Batch& batch, TileJob job, ErrorStats& out)
{
    job.blockErrors = batch.placeResults<BlockErrors>(blocksFor(job));
    job.octaves = batch.placeResults<std::uint32_t>(errorOctaves);
    batch.add(Kernel::Measure, job, blocksFor(job));
    batch.onResults([&out, job](const Batch::Results& results) {
        out = {};
        for (const BlockErrors& block : results.at<BlockErrors>(job.blockErrors, blocksFor(job))) {
            out.merge({block.count, block.flushed, block.nonfiniteDecoded, block.signal, block.noise,
                       block.product, block.decodedEnergy, block.maxAbsError});
        }
        const auto counts = results.at<std::uint32_t>(job.octaves, errorOctaves);
        for (int bin = errorOctaves - 1; bin >= 0; --bin)
            out.octaves.add(leastErrorExponent + bin, counts[bin]);
    });
}

void collectTiles(const QuantizeTask& task, const TileJob& job, const Batch::Results& results)
{
    std::ranges::copy(results.at<TileScale>(job.scales, task.scales.size()), task.scales.begin());
    if (!task.codes.empty())
        std::ranges::copy(results.at<std::uint8_t>(job.codes, task.codes.size()), task.codes.begin());
    if (task.tileErrors.empty())
        return;
    std::ranges::fill(task.tileErrors, TileError{});
    const auto parts = results.at<TileError>(job.tileErrors, job.tiles);
    for (std::size_t part = 0; part < parts.size(); ++part) {
        TileError& tile = task.tileErrors[job.rangeIsOuter ? 0 : part];
        tile = {tile.signal + parts[part].signal, tile.noise + parts[part].noise};
    }
}

/// Along one axis: a tile and a start in it that cut `length` in the same places, and are no longer than it.
std::pair<Divisor, std::uint32_t> tilesAlong(std::int64_t length, std::int64_t tile, std::int64_t skipped)
{
    if (tile <= length)
        return {Divisor(narrow32(tile)), narrow32(skipped)};
    return {Divisor(narrow32(length)), narrow32(length - std::min(tile - skipped, length))};
}

DequantizeJob dequantizeJob(const DequantizeTask& task)
{
    DequantizeJob job{.elements = narrow32(task.extent.area()),
                      .spec = fp8Spec(task.codeType).value_or(FloatSpec{}),
                      .outType = task.outType,
                      .cols = Divisor(narrow32(task.extent.cols)),
                      .tilesAcross = narrow32(task.tilesTouched().cols)};
    std::tie(job.tileRows, job.skippedRows) = tilesAlong(task.extent.rows, task.tile.rows, task.skipped.rows);
    std::tie(job.tileCols, job.skippedCols) = tilesAlong(task.extent.cols, task.tile.cols, task.skipped.cols);
    return job;
}

} // namespace

Batch planBatch(std::span<const MeasureTask> tasks)
{
    Batch batch;
    const std::vector<std::uint64_t> panels = placePanels(batch, tasks);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        const MeasureTask& task = tasks[i];
        addSummary(batch, task.panel, panels[i], *task.values);
        for (std::size_t scheme = 0; scheme < task.tilings.size(); ++scheme)
            addMeasurement(batch, tileJob(task.panel, task.tilings[scheme], panels[i]), task.errors[scheme]);
    }
    return batch;
}

Batch planBatch(std::span<const QuantizeTask> tasks)
{
    Batch batch;
    const std::vector<std::uint64_t> panels = placePanels(batch, tasks);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        const QuantizeTask& task = tasks[i];
        TileJob job = tileJob(task.panel, task.tiling, panels[i]);
        if (task.values != nullptr)
            addSummary(batch, task.panel, panels[i], *task.values);
        if (task.errors != nullptr)
            addMeasurement(batch, job, *task.errors);
        job.scales = batch.placeResults<TileScale>(job.tiles);
        if (!task.codes.empty())
            job.codes = batch.placeResults<std::uint8_t>(task.codes.size());
        if (!task.tileErrors.empty())
            job.tileErrors = batch.placeResults<TileError>(job.tiles);
        batch.add(Kernel::Quantize, job, blocksFor(job));
        batch.onResults([&task, job](const Batch::Results& results) { collectTiles(task, job, results); });
    }
    return batch;
}

Batch planBatch(std::span<const DequantizeTask> tasks)
{
    Batch batch;
    std::vector<DequantizeJob> jobs;
    for (const DequantizeTask& task : tasks)
        jobs.emplace_back(dequantizeJob(task)).codes =
            batch.placeInput({task.codes, byteCount(task.codeType, task.extent.area())});
    for (std::size_t i = 0; i < tasks.size(); ++i)
        jobs[i].out = batch.placeOutput({tasks[i].out, byteCount(tasks[i].outType, jobs[i].elements)});
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        jobs[i].scales = batch.placeConstants(std::as_bytes(tasks[i].scales));
        batch.add(Kernel::Dequantize, jobs[i], blocksFor(jobs[i].elements));
    }
    return batch;
}

} // namespace quantloupe::gpu
