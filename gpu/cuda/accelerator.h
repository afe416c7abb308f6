#pragma once

#include "gpu/cuda/probe.h"
#include "gpu/queue.h"

namespace quantloupe::gpu {

/// Creates the GPU's context and loads the kernels, so a GPU that cannot run them is a device Error here.
std::shared_ptr<const Accelerator> openAccelerator(int index, const GpuProperties& gpu);

} // namespace quantloupe::gpu
