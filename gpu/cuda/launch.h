#pragma once

#include "gpu/jobs.h"

#include <cuda_runtime_api.h>

namespace quantloupe::gpu {

/// Onto the current device. The runtime would otherwise load each at its first launch, and fail only then.
cudaError_t loadKernels();
cudaError_t launchKernel(Kernel kernel, Launch launch, cudaStream_t stream);

} // namespace quantloupe::gpu
