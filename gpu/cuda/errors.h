#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <string>

namespace quantloupe::gpu {

/// The runtime keeps a thread's last error, which a later check would take for its own.
inline void forgetCudaError()
{
    (void)cudaGetLastError();
}

/// "cudaMalloc failed: out of memory (cudaErrorMemoryAllocation)"
inline std::string cudaFailureText(std::string_view call, cudaError_t status)
{
    return fmt::format("{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status));
}

} // namespace quantloupe::gpu
