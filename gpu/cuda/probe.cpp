#include "gpu/cuda/probe.h"

#include "core/platform/environment.h"
#include "gpu/cuda/errors.h"

namespace quantloupe::gpu {

CudaProbe probeCuda()
{
    CudaProbe probe{.toolkitVersion = CUDART_VERSION};
    probe.visibleDevices = environmentVariable("CUDA_VISIBLE_DEVICES");
    const auto failed = [&](std::string_view call, cudaError_t status) {
        if (status == cudaSuccess)
            return false;
        forgetCudaError();
        probe.devices.clear();
        probe.failureText = cudaFailureText(call, status);
        // The runtime gives one error for an old driver and for none.
        if (status == cudaErrorInsufficientDriver)
            probe.failure = CudaProbe::Failure::Driver;
        else if (status != cudaErrorNoDevice)
            probe.failure = CudaProbe::Failure::Other;
        return true;
    };

    int count = 0;
    if (failed("cudaDriverGetVersion", cudaDriverGetVersion(&probe.driverVersion)) ||
        failed("cudaGetDeviceCount", cudaGetDeviceCount(&count)))
        return probe;
    for (int index = 0; index < count; ++index) {
        cudaDeviceProp gpu{};
        if (failed("cudaGetDeviceProperties", cudaGetDeviceProperties(&gpu, index)))
            break;
        probe.devices.push_back({gpu.name, (10 * gpu.major) + gpu.minor, gpu.totalGlobalMem,
                                 gpu.multiProcessorCount, gpu.maxThreadsPerMultiProcessor});
    }
    return probe;
}

} // namespace quantloupe::gpu
