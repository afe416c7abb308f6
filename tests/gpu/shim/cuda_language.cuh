#pragma once

// As much of CUDA's language as the kernels use, for a C++ compiler.

#include "tests/gpu/shim/grid.h"

#include <utility>

#define __global__ static
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static thread_local
#define threadIdx (quantloupe::shim::threadIndex())
#define blockIdx (quantloupe::shim::blockIndex())

inline void __syncthreads(int line = __builtin_LINE())
{
    quantloupe::shim::barrier(line);
}

template <typename T>
T __shfl_xor_sync(std::uint32_t members, T value, int laneMask, int line = __builtin_LINE())
{
    using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    const std::uint64_t other =
        quantloupe::shim::shuffleXor(members, std::bit_cast<Bits>(value), laneMask, line);
    return std::bit_cast<T>(static_cast<Bits>(other));
}

/// A launch's fibers share one thread, and change only at barriers and shuffles.
inline std::uint32_t atomicAdd(std::uint32_t* address, std::uint32_t value)
{
    return std::exchange(*address, *address + value);
}
