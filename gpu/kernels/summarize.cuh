#pragma once

#include "gpu/kernels/common.cuh"

namespace quantloupe::gpu {

__global__ void __launch_bounds__(blockThreads) summarizeKernel(Launch launch)
{
    const auto job = jobOfBlock<SummarizeJob>(launch);
    const std::uint32_t block = blockIdx.x - job.firstBlock;
    const std::uint32_t begin = block * blockElements;
    const std::uint32_t end = atMost(begin + blockElements, job.elements);

    std::uint32_t finite = 0;
    float low = floatOf(f32ExponentMask);
    float high = -low;
    double squares = 0;
    for (std::uint32_t at = begin + (threadIdx.x * chunkElements); at < end;
         at += blockThreads * chunkElements) {
        const Chunk chunk =
            loadChunk(launch.arena + job.values, job.dtype, at, atMost(end - at, chunkElements));
        const bool inF32 = sumsSafelyInF32(chunk);
        float chunkSquares = 0;
        QUANTLOUPE_UNROLL
        for (const float value : chunk.value) {
            if (isFinite(value)) {
                ++finite;
                low = lesser(value, low);
                high = greater(value, high);
                chunkSquares += value * value;
            }
        }
        if (inF32) {
            squares += chunkSquares;
        } else {
            QUANTLOUPE_UNROLL
            for (const float value : chunk.value)
                squares += isFinite(value) ? static_cast<double>(value) * value : 0;
        }
    }

    finite = teamSum(finite, blockThreads);
    low = teamMin(low, blockThreads);
    high = teamMax(high, blockThreads);
    squares = teamSum(squares, blockThreads);
    if (threadIdx.x == 0) {
        // Adding 0 turns -0 into 0, as the reference does.
        inArena<ValueStats>(launch, job.blockStats)[block] = {finite, end - begin - finite, low + 0.0F,
                                                              high + 0.0F, squares};
    }
}

} // namespace quantloupe::gpu
