#pragma once

#include "gpu/kernels/tiles.cuh"

namespace quantloupe::gpu {

/// As ErrorStats::add(). It is all in double, so no panel is too large or too small for it.
__device__ __forceinline__ void addError(BlockErrors& sums, std::uint32_t* octaves, float original,
                                         float decoded)
{
    if (!isFinite(original))
        return;
    if (!isFinite(decoded)) {
        ++sums.nonfiniteDecoded;
        return;
    }
    const double x = original;
    const double y = decoded;
    const double error =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(y - x) & (~std::uint64_t{0} >> 1));
    ++sums.count;
    sums.flushed += original != 0 && decoded == 0 ? 1 : 0;
    sums.signal += x * x;
    sums.noise += error * error;
    sums.product += x * y;
    sums.decodedEnergy += y * y;
    sums.maxAbsError = error > sums.maxAbsError ? error : sums.maxAbsError;
    if (original != decoded) {
        const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(error) >> 52) - 1023;
        atomicAdd(&octaves[exponent - leastErrorExponent], 1U);
    }
}

__global__ void __launch_bounds__(blockThreads, 2) measureKernel(Launch launch)
{
    __shared__ std::uint32_t octaves[errorOctaves];
    for (std::uint32_t bin = threadIdx.x; bin < errorOctaves; bin += blockThreads)
        octaves[bin] = 0;
    __syncthreads();

    const auto job = jobOfBlock<TileJob>(launch);
    BlockErrors sums;
    forEachTile(launch, job, [&](const TeamTile& tile, const TileScale& scale) {
        forEachChunk(launch, job, tile, [&](const Chunk& chunk, std::uint32_t, std::uint32_t) {
            QUANTLOUPE_UNROLL
            for (const float value : chunk.value)
                addError(sums, octaves, value,
                         decodeValue(job.recipe, scale, encodeValue(job.recipe, scale, value)));
        });
    });

    // Integers add up the same in any order, so blocks may meet in one histogram. Their sums may not.
    __syncthreads();
    for (std::uint32_t bin = threadIdx.x; bin < errorOctaves; bin += blockThreads) {
        if (octaves[bin] != 0)
            atomicAdd(inArena<std::uint32_t>(launch, job.octaves) + bin, octaves[bin]);
    }
    sums.signal = teamSum(sums.signal, blockThreads);
    sums.noise = teamSum(sums.noise, blockThreads);
    sums.product = teamSum(sums.product, blockThreads);
    sums.decodedEnergy = teamSum(sums.decodedEnergy, blockThreads);
    sums.maxAbsError = teamMax(sums.maxAbsError, blockThreads);
    sums.count = teamSum(sums.count, blockThreads);
    sums.flushed = teamSum(sums.flushed, blockThreads);
    sums.nonfiniteDecoded = teamSum(sums.nonfiniteDecoded, blockThreads);
    if (threadIdx.x == 0)
        inArena<BlockErrors>(launch, job.blockErrors)[blockIdx.x - job.firstBlock] = sums;
}

} // namespace quantloupe::gpu
