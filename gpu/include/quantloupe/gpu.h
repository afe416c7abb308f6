#pragma once

namespace quantloupe::gpu {

/// Makes Device::cuda() usable. Call it once, before other threads use the library.
/// It costs nothing: the driver starts when a GPU is first asked for. In a build without the CUDA Toolkit,
/// asking for one is a device Error that says so.
void addCudaDevices();

} // namespace quantloupe::gpu
