// From a backend's tasks to the kernels' jobs, and from their answers back. How a panel is shared among
// blocks follows from its own shape, so its sums do not depend on what else is in the batch.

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

/// Where a panel's arrays are in the arena.
struct PanelPlaces {
    std::uint64_t values = 0;
    std::uint64_t colWeights = nowhere;
    std::uint64_t rowWeights = nowhere;
};

template <typename Task>
std::vector<PanelPlaces> placePanels(Batch& batch, std::span<const Task> tasks)
{
    std::vector<PanelPlaces> all;
    for (const Task& task : tasks) {
        const Panel& panel = task.panel;
        PanelPlaces& places = all.emplace_back();
        places.values = batch.placeInput({panel.data, byteCount(panel.dtype, panel.extent.area())});
        if (panel.colWeights != nullptr) {
            places.colWeights =
                batch.placeInput(std::as_bytes(std::span(panel.colWeights, panel.extent.cols)));
            places.rowWeights =
                batch.placeInput(std::as_bytes(std::span(panel.rowWeights, panel.extent.rows)));
        }
    }
    return all;
}

TileJob tileJob(Batch& batch, const Panel& panel, const Tiling& tiling, const PanelPlaces& places)
{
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

    std::uint64_t candidates = nowhere;
    if (tiling.recipe.searches && !tiling.tileIsOuter)
        candidates = batch.placeConstants(std::as_bytes(std::span(&candidatesOf(tiling.recipe), 1)));

    return {.dtype = panel.dtype,
            .values = places.values,
            .rows = narrow32(extent.rows),
            .cols = narrow32(extent.cols),
            .rowWeights = places.rowWeights,
            .colWeights = places.colWeights,
            .weightCols = Divisor(narrow32(panel.extent.cols)),
            .recipe = tiling.recipe,
            .outer = panel.outer,
            .rangeIsOuter = tiling.tileIsOuter,
            .tileRows = narrow32(tile.rows),
            .tileCols = narrow32(tile.cols),
            .tiles = narrow32(grid.area()),
            .tilesAcross = Divisor(narrow32(grid.cols)),
            .chunksAcross = Divisor(narrow32(chunksAcross)),
            .teamThreads = team,
            .tilesPerBlock = teams * narrow32(rounds),
            .candidates = candidates};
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

/// If the job has candidates. It will then scale by the best of them.
void addSearch(Batch& batch, TileJob& job)
{
    if (job.candidates == nowhere)
        return;
    job.chosenRanges = batch.placeResults<Range>(job.tiles);
    TileJob search = job;
    search.teamThreads = warpThreads;
    // A thread goes over all of its tile, not a share of it.
    const std::uint32_t rounds = blockElements / blockThreads / (job.tileRows * job.tileCols);
    search.tilesPerBlock = blockThreads / warpThreads * std::max(rounds, 1U);
    batch.add(Kernel::Search, search, blocksFor(search));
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
            if (job.colWeights != nowhere)
                out.weightedNoise = out.weightedNoise.value_or(0) + block.weightedNoise;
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
    const std::vector<PanelPlaces> panels = placePanels(batch, tasks);
    std::vector<TileJob> jobs;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        for (const Tiling& tiling : tasks[i].tilings)
            jobs.push_back(tileJob(batch, tasks[i].panel, tiling, panels[i]));
    }
    auto job = jobs.begin();
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        const MeasureTask& task = tasks[i];
        addSummary(batch, task.panel, panels[i].values, *task.values);
        for (std::size_t scheme = 0; scheme < task.tilings.size(); ++scheme, ++job) {
            addSearch(batch, *job);
            addMeasurement(batch, *job, task.errors[scheme]);
        }
    }
    return batch;
}

Batch planBatch(std::span<const QuantizeTask> tasks)
{
    Batch batch;
    const std::vector<PanelPlaces> panels = placePanels(batch, tasks);
    std::vector<TileJob> jobs;
    jobs.reserve(tasks.size());
    for (std::size_t i = 0; i < tasks.size(); ++i)
        jobs.push_back(tileJob(batch, tasks[i].panel, tasks[i].tiling, panels[i]));
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        const QuantizeTask& task = tasks[i];
        TileJob& job = jobs[i];
        addSearch(batch, job);
        if (task.values != nullptr)
            addSummary(batch, task.panel, panels[i].values, *task.values);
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
