#pragma once

// This one is bound by memory, so it spends few instructions on an element: codes go through a table in
// shared memory, and a chunk within one tile looks up one scale.

#include "gpu/kernels/common.cuh"

namespace quantloupe::gpu {

struct ScalePlace {
    std::uint32_t index;     ///< In the grid of scales.
    std::uint32_t runLength; ///< How many elements from here on share it.
};

__device__ __forceinline__ ScalePlace scalePlace(const DequantizeJob& job, std::uint32_t element)
{
    const std::uint32_t row = job.cols.quotient(element);
    const std::uint32_t col = element - (row * job.cols.value());
    const std::uint32_t tileCol = job.tileCols.quotient(col + job.skippedCols);
    const std::uint32_t tileEnd = ((tileCol + 1) * job.tileCols.value()) - job.skippedCols;
    return {(job.tileRows.quotient(row + job.skippedRows) * job.tilesAcross) + tileCol,
            atMost(tileEnd, job.cols.value()) - col};
}

template <DType Out>
__device__ __forceinline__ std::uint32_t outputBits(float value)
{
    if constexpr (Out == DType::F32)
        return bitsOf(value);
    else
        return Out == DType::BF16 ? encodeBf16(value) : encodeF16(value);
}

template <DType Out>
__device__ __forceinline__ void storeWideChunk(std::byte* out, std::uint32_t first, const Words<2>& codes,
                                               const float* table, float scale)
{
    std::uint32_t bits[chunkElements];
    QUANTLOUPE_UNROLL
    for (std::uint32_t i = 0; i < chunkElements; ++i)
        bits[i] = outputBits<Out>(table[(codes.word[i / 4] >> (8 * (i % 4))) & 0xFFU] * scale);
    if constexpr (Out == DType::F32) {
        auto* quads = reinterpret_cast<Words<4>*>(out) + (first / 4);
        quads[0] = {{bits[0], bits[1], bits[2], bits[3]}};
        quads[1] = {{bits[4], bits[5], bits[6], bits[7]}};
    } else {
        reinterpret_cast<Words<4>*>(out)[first / 8] = {{bits[0] | (bits[1] << 16), bits[2] | (bits[3] << 16),
                                                        bits[4] | (bits[5] << 16),
                                                        bits[6] | (bits[7] << 16)}};
    }
}

/// For a chunk that crosses the edge of a tile, a row or the panel.
template <DType Out>
__device__ __forceinline__ void storeRaggedChunk(const Launch& launch, const DequantizeJob& job,
                                                 std::uint32_t first, const float* table)
{
    for (std::uint32_t at = first; at < atMost(first + chunkElements, job.elements); ++at) {
        const float scale = inArena<const float>(launch, job.scales)[scalePlace(job, at).index];
        const std::uint32_t bits =
            outputBits<Out>(table[inArena<const std::uint8_t>(launch, job.codes)[at]] * scale);
        if constexpr (Out == DType::F32)
            inArena<std::uint32_t>(launch, job.out)[at] = bits;
        else
            inArena<std::uint16_t>(launch, job.out)[at] = static_cast<std::uint16_t>(bits);
    }
}

template <DType Out>
__device__ __forceinline__ void dequantizeBlock(const Launch& launch, const DequantizeJob& job,
                                                const float* table)
{
    // All of a thread's loads are under way before the first is used, which is what fills the memory bus.
    constexpr std::uint32_t stride = blockThreads * chunkElements;
    constexpr std::uint32_t chunks = blockElements / stride;
    const std::uint32_t begin =
        ((blockIdx.x - job.firstBlock) * blockElements) + (threadIdx.x * chunkElements);
    Words<2> codes[chunks]{};
    float scales[chunks]{};
    std::uint32_t wide = 0; // A bit for each chunk.
    QUANTLOUPE_UNROLL
    for (std::uint32_t chunk = 0; chunk < chunks; ++chunk) {
        const std::uint32_t first = begin + (chunk * stride);
        const ScalePlace place = scalePlace(job, first);
        if (first < job.elements && place.runLength >= chunkElements) {
            codes[chunk] = inArena<const Words<2>>(launch, job.codes)[first / chunkElements];
            scales[chunk] = inArena<const float>(launch, job.scales)[place.index];
            wide |= 1U << chunk;
        }
    }
    QUANTLOUPE_UNROLL
    for (std::uint32_t chunk = 0; chunk < chunks; ++chunk) {
        if (((wide >> chunk) & 1U) != 0)
            storeWideChunk<Out>(launch.arena + job.out, begin + (chunk * stride), codes[chunk], table,
                                scales[chunk]);
    }
    for (std::uint32_t chunk = 0; chunk < chunks; ++chunk) {
        if (((wide >> chunk) & 1U) == 0)
            storeRaggedChunk<Out>(launch, job, begin + (chunk * stride), table);
    }
}

__global__ void __launch_bounds__(blockThreads, 3) dequantizeKernel(Launch launch)
{
    static_assert(blockThreads == 256, "Each thread decodes one code for the table.");
    __shared__ float table[blockThreads];
    const auto job = jobOfBlock<DequantizeJob>(launch);
    table[threadIdx.x] = decodeFloat(job.spec, threadIdx.x);
    __syncthreads();

    if (job.outType == DType::BF16)
        dequantizeBlock<DType::BF16>(launch, job, table);
    else if (job.outType == DType::F16)
        dequantizeBlock<DType::F16>(launch, job, table);
    else
        dequantizeBlock<DType::F32>(launch, job, table);
}

} // namespace quantloupe::gpu
