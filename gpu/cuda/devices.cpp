#include "gpu/cuda/accelerator.h"
#include "gpu/gpu_backend.h"

#include <quantloupe/gpu.h>

#include <map>
#include <mutex>

namespace quantloupe::gpu {
namespace {

/// The process's GPUs. Each has one backend, so that later jobs find its streams and pinned memory ready.
class CudaDevices {
public:
    GpuSurvey survey()
    {
        GpuSurvey gpus = gpuSurvey(m_probe);
        gpus.open = [this](const DeviceFacts& gpu) { return open(gpu); };
        return gpus;
    }

private:
    std::shared_ptr<const Backend> open(const DeviceFacts& gpu)
    {
        const std::scoped_lock lock(m_mutex);
        const int index = gpu.device.index;
        std::shared_ptr<const Backend>& backend = m_backends[index];
        if (!backend) {
            backend = gpuBackend(openAccelerator(index, m_probe.devices.at(index)),
                                 gpu.features.optimalBlockSize(), fastestCodec());
        }
        return backend;
    }

    const CudaProbe m_probe = probeCuda();
    std::mutex m_mutex;
    std::map<int, std::shared_ptr<const Backend>> m_backends;
};

} // namespace

void addCudaDevices()
{
    registerGpuProbe([] {
        // Never destroyed: at exit the runtime may be gone first, and the driver frees everything anyway.
        static auto* const devices = new CudaDevices;
        return devices->survey();
    });
}

} // namespace quantloupe::gpu
