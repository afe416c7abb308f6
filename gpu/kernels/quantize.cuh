#pragma once

#include "gpu/kernels/tiles.cuh"

namespace quantloupe::gpu {

__device__ __forceinline__ void storeCodes(std::uint8_t* panel, std::uint32_t first, std::uint32_t count,
                                           const Words<2>& codes)
{
    if (count == chunkElements && first % chunkElements == 0) {
        *reinterpret_cast<Words<2>*>(panel + first) = codes;
        return;
    }
    QUANTLOUPE_UNROLL
    for (std::uint32_t i = 0; i < chunkElements; ++i) {
        if (i < count)
            panel[first + i] = static_cast<std::uint8_t>(codes.word[i / 4] >> (8 * (i % 4)));
    }
}

__device__ __forceinline__ void addTileError(TileError& sums, float original, float decoded)
{
    if (isFinite(original) && isFinite(decoded)) {
        const double error = static_cast<double>(decoded) - original;
        sums.signal += static_cast<double>(original) * original;
        sums.noise += error * error;
    }
}

/// Scales, and if they are wanted, codes and the map of errors.
__global__ void __launch_bounds__(blockThreads, 2) quantizeKernel(Launch launch)
{
    const auto job = jobOfBlock<TileJob>(launch);
    const bool wantsCodes = job.codes != nowhere;
    const bool wantsErrors = job.tileErrors != nowhere;
    forEachTile(job, [&](const TeamTile& tile) {
        const TileScale scale = scaleOfTile(launch, job, tile);
        if (tile.isLeader())
            inArena<TileScale>(launch, job.scales)[tile.index] = scale;
        if (!wantsCodes && !wantsErrors)
            return;

        TileError sums;
        forEachChunk(launch, job, tile, [&](const Chunk& chunk, std::uint32_t first, std::uint32_t count) {
            Words<2> codes{};
            QUANTLOUPE_UNROLL
            for (std::uint32_t i = 0; i < chunkElements; ++i) {
                const std::uint8_t code = encodeValue(job.recipe, scale, chunk.value[i]);
                codes.word[i / 4] |= std::uint32_t{code} << (8 * (i % 4));
                if (wantsErrors)
                    addTileError(sums, chunk.value[i], decodeValue(job.recipe, scale, code));
            }
            if (wantsCodes)
                storeCodes(inArena<std::uint8_t>(launch, job.codes), first, count, codes);
        });
        if (wantsErrors) {
            sums = {teamSum(sums.signal, job.teamThreads), teamSum(sums.noise, job.teamThreads)};
            if (tile.isLeader())
                inArena<TileError>(launch, job.tileErrors)[tile.index] = sums;
        }
    });
}

} // namespace quantloupe::gpu
