#pragma once

#include "core/compute/backend.h"
#include "gpu/queue.h"

namespace quantloupe::gpu {

/// Each of the engine's threads reads into a pinned buffer of its own, and has its own stream. While one
/// sleeps on its copy and kernels, the others read, so the three overlap.
/// Batches have `preferredBatchElements`, or fewer where the device's free memory calls for that.
std::shared_ptr<const Backend> gpuBackend(std::shared_ptr<const Accelerator> accelerator,
                                          std::int64_t preferredBatchElements, const HostCodec& hostCodec);

} // namespace quantloupe::gpu
