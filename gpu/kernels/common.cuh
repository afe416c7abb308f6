#pragma once

// Loads and reductions that the kernels share. They use little of CUDA (the thread and block index, shared
// memory, barriers, one shuffle and one atomic), so that tests can run this very source on a CPU.

#include "gpu/jobs.h"

#ifdef __CUDACC__
#define QUANTLOUPE_UNROLL _Pragma("unroll")
#else
#define QUANTLOUPE_UNROLL
#endif

namespace quantloupe::gpu {

inline constexpr std::uint32_t blockWarps = blockThreads / warpThreads;

template <typename T>
__device__ __forceinline__ T* inArena(const Launch& launch, std::uint64_t offset)
{
    return reinterpret_cast<T*>(launch.arena + offset);
}

/// Many panels share a launch, so each block looks up its own.
template <typename Job>
__device__ __forceinline__ Job jobOfBlock(const Launch& launch)
{
    const Job* jobs = inArena<const Job>(launch, launch.jobs);
    std::uint32_t first = 0;
    for (std::uint32_t count = launch.jobCount; count > 1; count -= count / 2) {
        if (jobs[first + (count / 2)].firstBlock <= blockIdx.x)
            first += count / 2;
    }
    return jobs[first];
}

__device__ __forceinline__ std::uint32_t atMost(std::uint32_t value, std::uint32_t limit)
{
    return value < limit ? value : limit;
}

/// Its alignment makes a copy of it one load or store.
template <std::uint32_t Count>
struct alignas(4 * Count) Words {
    std::uint32_t word[Count];
};

/// What lies past the end of a row or tile is NaN, which no range or sum takes in.
struct Chunk {
    float value[chunkElements];
};

__device__ __forceinline__ Chunk widenHalves(const Words<4>& pairs, DType dtype)
{
    Chunk chunk;
    QUANTLOUPE_UNROLL
    for (std::uint32_t i = 0; i < chunkElements; ++i) {
        const auto code = static_cast<std::uint16_t>(pairs.word[i / 2] >> (16 * (i % 2)));
        chunk.value[i] = dtype == DType::BF16 ? decodeBf16(code) : decodeF16(code);
    }
    return chunk;
}

/// `count` elements from `first` on, in 16-byte loads where the chunk is whole and aligned.
__device__ __forceinline__ Chunk loadChunk(const std::byte* panel, DType dtype, std::uint32_t first,
                                           std::uint32_t count)
{
    const bool isWide = count == chunkElements && first % chunkElements == 0;
    if (dtype != DType::F32) {
        const auto* codes = reinterpret_cast<const std::uint16_t*>(panel) + first;
        Words<4> pairs{};
        if (isWide) {
            pairs = *reinterpret_cast<const Words<4>*>(codes);
        } else {
            // 0xFFFF is a NaN in both types.
            QUANTLOUPE_UNROLL
            for (std::uint32_t i = 0; i < chunkElements; ++i)
                pairs.word[i / 2] |= (i < count ? std::uint32_t{codes[i]} : 0xFFFFU) << (16 * (i % 2));
        }
        return widenHalves(pairs, dtype);
    }

    const auto* bits = reinterpret_cast<const std::uint32_t*>(panel) + first;
    Chunk chunk;
    if (isWide) {
        const Words<4> low = *reinterpret_cast<const Words<4>*>(bits);
        const Words<4> high = *reinterpret_cast<const Words<4>*>(bits + 4);
        QUANTLOUPE_UNROLL
        for (std::uint32_t i = 0; i < 4; ++i) {
            chunk.value[i] = floatOf(low.word[i]);
            chunk.value[i + 4] = floatOf(high.word[i]);
        }
    } else {
        QUANTLOUPE_UNROLL
        for (std::uint32_t i = 0; i < chunkElements; ++i)
            chunk.value[i] = floatOf(i < count ? bits[i] : f32QuietNan);
    }
    return chunk;
}

/// Whether the squares that matter neither overflow nor vanish in F32. Most GPUs are up to 64 times slower in
/// double, so such chunks are summed in F32 first. False for a chunk with a NaN.
__device__ __forceinline__ bool sumsSafelyInF32(const Chunk& chunk)
{
    std::uint32_t largest = 0; // Magnitudes order as their bits do, with NaN above all.
    QUANTLOUPE_UNROLL
    for (const float value : chunk.value) {
        const std::uint32_t size = bitsOf(magnitude(value));
        largest = size > largest ? size : largest;
    }
    return largest == 0 || (largest >= bitsOf(leastSafeAmax) && largest <= bitsOf(mostSafeAmax));
}

/// Combines a value over each team of threads, and gives every member the result. The order is fixed, so
/// sums are the same in every run. All threads of the block must call it, with the same team size.
template <typename T, typename Combine>
__device__ __forceinline__ T reduceTeam(T value, std::uint32_t teamThreads, Combine combine)
{
    for (std::uint32_t distance = 1; distance < atMost(teamThreads, warpThreads); distance *= 2)
        value = combine(value, __shfl_xor_sync(0xFFFFFFFFU, value, static_cast<int>(distance)));
    if (teamThreads <= warpThreads)
        return value;

    __shared__ T ofWarp[blockWarps];
    __syncthreads(); // The last reduction may still be being read.
    if (threadIdx.x % warpThreads == 0)
        ofWarp[threadIdx.x / warpThreads] = value;
    __syncthreads();
    value = ofWarp[0];
    for (std::uint32_t warp = 1; warp < blockWarps; ++warp)
        value = combine(value, ofWarp[warp]);
    return value;
}

template <typename T>
__device__ __forceinline__ T teamSum(T value, std::uint32_t teamThreads)
{
    return reduceTeam(value, teamThreads, [](T a, T b) { return a + b; });
}

template <typename T>
__device__ __forceinline__ T teamMin(T value, std::uint32_t teamThreads)
{
    return reduceTeam(value, teamThreads, [](T a, T b) { return a < b ? a : b; });
}

template <typename T>
__device__ __forceinline__ T teamMax(T value, std::uint32_t teamThreads)
{
    return reduceTeam(value, teamThreads, [](T a, T b) { return a > b ? a : b; });
}

} // namespace quantloupe::gpu
