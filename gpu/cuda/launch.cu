#include "gpu/cuda/launch.h"
#include "gpu/kernels/kernels.cuh"

namespace quantloupe::gpu {

cudaError_t loadKernels()
{
    // Kernels are numbered from 0, and there is no function past the last.
    for (int kernel = 0; const KernelFunction function = kernelFunction(static_cast<Kernel>(kernel));
         ++kernel) {
        cudaFuncAttributes attributes{};
        if (const cudaError_t status = cudaFuncGetAttributes(&attributes, function); status != cudaSuccess)
            return status;
    }
    return cudaSuccess;
}

cudaError_t launchKernel(Kernel kernel, Launch launch, cudaStream_t stream)
{
    void* arguments[] = {&launch};
    return cudaLaunchKernel(kernelFunction(kernel), dim3(launch.blocks), dim3(blockThreads), arguments, 0,
                            stream);
}

} // namespace quantloupe::gpu
