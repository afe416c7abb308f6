#pragma once

// A warp takes a tile, and each of its threads the whole of one candidate's cost.

#include "gpu/kernels/tiles.cuh"

namespace quantloupe::gpu {

static_assert(candidateCount == warpThreads && searchRun % chunkElements == 0);

/// Of the columns from `begin` to `end` in one of the panel's rows.
__device__ __forceinline__ float costOfRun(const Launch& launch, const TileJob& job, const TileScale& scale,
                                           float gain, std::uint32_t row, std::uint32_t begin,
                                           std::uint32_t end)
{
    float sum = 0;
    for (std::uint32_t col = begin; col < end; col += chunkElements) {
        const std::uint32_t count = atMost(end - col, chunkElements);
        const Chunk chunk = loadChunk(launch.arena + job.values, job.dtype, (row * job.cols) + col, count);
        QUANTLOUPE_UNROLL
        for (std::uint32_t i = 0; i < chunkElements; ++i) {
            const bool isWeighted = job.colWeights != nowhere && i < count;
            const float weight = isWeighted ? inArena<const float>(launch, job.colWeights)[col + i] : 1;
            sum += elementCost(job.recipe, scale, gain, chunk.value[i], weight);
        }
    }
    return sum;
}

__device__ __forceinline__ double costOfTile(const Launch& launch, const TileJob& job, const TeamTile& tile,
                                             const TileScale& scale, float gain)
{
    const std::uint32_t top = job.weightCols.quotient(tile.first);
    const std::uint32_t left = tile.first - (top * job.cols);
    const std::uint32_t right = left + tile.cols;
    double cost = 0;
    for (std::uint32_t row = top; row < top + tile.rows; ++row) {
        const double weight =
            job.rowWeights != nowhere ? inArena<const float>(launch, job.rowWeights)[row] : 1;
        for (std::uint32_t col = left; col < right; col += searchRun)
            cost += costOfRun(launch, job, scale, gain, row, col, atMost(col + searchRun, right)) * weight;
    }
    return cost;
}

__global__ void __launch_bounds__(blockThreads, 2) searchKernel(Launch launch)
{
    __shared__ double costs[blockThreads];
    const auto job = jobOfBlock<TileJob>(launch);
    const Candidates& candidates = *inArena<const Candidates>(launch, job.candidates);
    forEachTile(job, [&](const TeamTile& tile) {
        const Range range = rangeOfTile(launch, job, tile);
        const TileScale scale =
            tileScale(job.recipe, candidates.applied(static_cast<int>(tile.member), range), range);
        costs[threadIdx.x] = costOfTile(launch, job, tile, scale, errorGain(range));
        __syncthreads();
        if (tile.isLeader()) {
            inArena<Range>(launch, job.chosenRanges)[tile.index] =
                candidates.applied(cheapestCandidate(&costs[threadIdx.x]), range);
        }
        __syncthreads();
    });
}

} // namespace quantloupe::gpu
