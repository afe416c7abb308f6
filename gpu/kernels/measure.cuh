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

/// The same for a whole chunk, with its sums in F32. False, having added nothing, if that is not exact
/// enough.
__device__ __forceinline__ bool addErrorsInF32(BlockErrors& sums, std::uint32_t* octaves,
                                               const Chunk& original, const Chunk& decoded)
{
    float signal = 0;
    float noise = 0;
    float product = 0;
    float decodedEnergy = 0;
    float largest = 0;
    QUANTLOUPE_UNROLL
    for (std::uint32_t i = 0; i < chunkElements; ++i) {
        const float x = original.value[i];
        const float y = decoded.value[i];
        signal += x * x;
        noise += (y - x) * (y - x);
        product += x * y;
        decodedEnergy += y * y;
        largest = greater(magnitude(y - x), largest);
    }
    if (!sumsSafelyInF32(original) || !isFinite(noise) || (largest != 0 && largest < leastSafeError))
        return false;

    sums.count += chunkElements;
    sums.signal += signal;
    sums.noise += noise;
    sums.product += product;
    sums.decodedEnergy += decodedEnergy;
    sums.maxAbsError = largest > sums.maxAbsError ? largest : sums.maxAbsError;
    QUANTLOUPE_UNROLL
    for (std::uint32_t i = 0; i < chunkElements; ++i) {
        sums.flushed += original.value[i] != 0 && decoded.value[i] == 0 ? 1 : 0;
        // A subnormal error is too far below the largest to have a bin of its own.
        const int biased = static_cast<int>(bitsOf(magnitude(decoded.value[i] - original.value[i])) >> 23);
        if (biased != 0)
            atomicAdd(&octaves[biased - 127 - leastErrorExponent], 1U);
    }
    return true;
}

/// In double, as the smallest error may have the largest weight.
__device__ __forceinline__ double weightedNoise(const Launch& launch, const TileJob& job, std::uint32_t first,
                                                const Chunk& original, const Chunk& decoded)
{
    double sum = 0;
    QUANTLOUPE_UNROLL
    for (std::uint32_t i = 0; i < chunkElements; ++i) {
        if (isFinite(original.value[i]) && isFinite(decoded.value[i])) {
            const std::uint32_t row = job.weightCols.quotient(first + i);
            const std::uint32_t col = first + i - (row * job.weightCols.value());
            const double error = static_cast<double>(decoded.value[i]) - original.value[i];
            sum += error * error * inArena<const float>(launch, job.rowWeights)[row] *
                   inArena<const float>(launch, job.colWeights)[col];
        }
    }
    return sum;
}

__global__ void __launch_bounds__(blockThreads, 2) measureKernel(Launch launch)
{
    __shared__ std::uint32_t octaves[errorOctaves];
    for (std::uint32_t bin = threadIdx.x; bin < errorOctaves; bin += blockThreads)
        octaves[bin] = 0;
    __syncthreads();

    const auto job = jobOfBlock<TileJob>(launch);
    BlockErrors sums;
    forEachTile(job, [&](const TeamTile& tile) {
        const TileScale scale = scaleOfTile(launch, job, tile);
        forEachChunk(launch, job, tile, [&](const Chunk& chunk, std::uint32_t first, std::uint32_t) {
            Chunk decoded;
            QUANTLOUPE_UNROLL
            for (std::uint32_t i = 0; i < chunkElements; ++i)
                decoded.value[i] =
                    decodeValue(job.recipe, scale, encodeValue(job.recipe, scale, chunk.value[i]));
            if (job.colWeights != nowhere)
                sums.weightedNoise += weightedNoise(launch, job, first, chunk, decoded);
            if (addErrorsInF32(sums, octaves, chunk, decoded))
                return;
            QUANTLOUPE_UNROLL
            for (std::uint32_t i = 0; i < chunkElements; ++i)
                addError(sums, octaves, chunk.value[i], decoded.value[i]);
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
    if (job.colWeights != nowhere)
        sums.weightedNoise = teamSum(sums.weightedNoise, blockThreads);
    sums.count = teamSum(sums.count, blockThreads);
    sums.flushed = teamSum(sums.flushed, blockThreads);
    sums.nonfiniteDecoded = teamSum(sums.nonfiniteDecoded, blockThreads);
    if (threadIdx.x == 0)
        inArena<BlockErrors>(launch, job.blockErrors)[blockIdx.x - job.firstBlock] = sums;
}

} // namespace quantloupe::gpu
