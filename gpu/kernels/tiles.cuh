#pragma once

// Teams of threads walk a panel's tiles. A team reads its tile once for the range and again, from the cache,
// for the codes, so nothing per tile or per element is stored in between.

#include "gpu/kernels/common.cuh"

namespace quantloupe::gpu {

/// A thread's view of the tile that its team is on.
struct TeamTile {
    std::uint32_t index = 0;
    std::uint32_t first = 0; ///< Its corner in the panel.
    std::uint32_t rows = 0;  ///< 0 for a team past the last tile, which still joins in every reduction.
    std::uint32_t cols = 0;
    std::uint32_t member = 0;

    __device__ __forceinline__ bool isLeader() const { return member == 0 && rows > 0; }
};

/// Calls visit(chunk, its first element in the panel, its length) for this thread's share of the tile.
template <typename Visit>
__device__ __forceinline__ void forEachChunk(const Launch& launch, const TileJob& job, const TeamTile& tile,
                                             Visit visit)
{
    const std::uint32_t across = job.chunksAcross.value();
    for (std::uint32_t chunk = tile.member; chunk < tile.rows * across; chunk += job.teamThreads) {
        const std::uint32_t row = job.chunksAcross.quotient(chunk);
        const std::uint32_t col = (chunk - (row * across)) * chunkElements;
        if (col < tile.cols) {
            const std::uint32_t first = tile.first + (row * job.cols) + col;
            const std::uint32_t count = atMost(tile.cols - col, chunkElements);
            visit(loadChunk(launch.arena + job.values, job.dtype, first, count), first, count);
        }
    }
}

/// See favouring().
__device__ __forceinline__ Range favourFirstExtreme(const Launch& launch, const TileJob& job,
                                                    const TeamTile& tile, Range range)
{
    std::uint32_t earliest = ~0U; // Twice the position, and the sign.
    forEachChunk(launch, job, tile, [&](const Chunk& chunk, std::uint32_t first, std::uint32_t) {
        QUANTLOUPE_UNROLL
        for (std::uint32_t i = 0; i < chunkElements; ++i) {
            if (magnitude(chunk.value[i]) == range.amax())
                earliest = atMost((2 * (first + i)) + (bitsOf(chunk.value[i]) >> 31), earliest);
        }
    });
    earliest = teamMin(earliest, job.teamThreads);
    return isTied(range) ? favouring(earliest % 2 == 0 ? range.high : range.low) : range;
}

__device__ __forceinline__ Range rangeOfTile(const Launch& launch, const TileJob& job, const TeamTile& tile)
{
    Range range;
    forEachChunk(launch, job, tile, [&](const Chunk& chunk, std::uint32_t, std::uint32_t) {
        QUANTLOUPE_UNROLL
        for (const float value : chunk.value)
            range.include(value);
    });
    range = {teamMin(range.low, job.teamThreads), teamMax(range.high, job.teamThreads)};
    return job.recipe.rule == ScaleRule::GgmlQ4 ? favourFirstExtreme(launch, job, tile, range) : range;
}

__device__ __forceinline__ TileScale scaleOfTile(const Launch& launch, const TileJob& job,
                                                 const TeamTile& tile)
{
    Range range = job.outer;
    if (job.chosenRanges != nowhere)
        range = inArena<const Range>(launch, job.chosenRanges)[atMost(tile.index, job.tiles - 1)];
    else if (!job.rangeIsOuter)
        range = rangeOfTile(launch, job, tile);
    return tileScale(job.recipe, range, job.outer);
}

/// Calls visit(tile) on every thread of the block, equally often.
template <typename Visit>
__device__ __forceinline__ void forEachTile(const TileJob& job, Visit visit)
{
    const std::uint32_t begin = (blockIdx.x - job.firstBlock) * job.tilesPerBlock;
    const std::uint32_t end = atMost(begin + job.tilesPerBlock, job.tiles);
    const std::uint32_t teams = blockThreads / job.teamThreads;
    const std::uint32_t team = threadIdx.x / job.teamThreads;
    for (std::uint32_t round = begin; round < end; round += teams) {
        TeamTile tile{.index = round + team, .member = threadIdx.x & (job.teamThreads - 1)};
        if (tile.index < end) {
            const std::uint32_t band = job.tilesAcross.quotient(tile.index);
            const std::uint32_t top = band * job.tileRows;
            const std::uint32_t left = (tile.index - (band * job.tilesAcross.value())) * job.tileCols;
            tile.first = (top * job.cols) + left;
            tile.rows = atMost(job.rows - top, job.tileRows);
            tile.cols = atMost(job.cols - left, job.tileCols);
        }
        visit(tile);
    }
}

} // namespace quantloupe::gpu
