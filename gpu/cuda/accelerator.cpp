#include "gpu/cuda/accelerator.h"

#include "core/base/error.h"
#include "core/compute/backends.h"
#include "gpu/cuda/errors.h"
#include "gpu/cuda/launch.h"

namespace quantloupe::gpu {
namespace {

/// Makes CUDA calls on one GPU.
struct CudaDevice {
    int index = 0;
    std::string label; ///< "cuda:0 (NVIDIA L40)"

    void check(std::string_view call, cudaError_t status) const
    {
        if (status == cudaSuccess)
            return;
        forgetCudaError();
        throw deviceError("On {}, {}.", label, cudaFailureText(call, status));
    }

    /// The current device belongs to the thread, and any thread may call, so each call sets it first.
    template <typename Function, typename... Args>
    cudaError_t attempt(Function function, Args... args) const
    {
        check("cudaSetDevice", cudaSetDevice(index));
        return function(args...);
    }

    template <typename Function, typename... Args>
    void call(std::string_view name, Function function, Args... args) const
    {
        check(name, attempt(function, args...));
    }

    /// For destructors, which have no one to tell. These calls fail only once the context is lost or the
    /// process is ending, and either frees everything.
    template <typename Handle>
    void release(cudaError_t (*function)(Handle), Handle handle) const noexcept
    {
        if (cudaSetDevice(index) != cudaSuccess || function(handle) != cudaSuccess)
            forgetCudaError();
    }
};

class CudaQueue final : public Queue {
public:
    explicit CudaQueue(CudaDevice device)
        : m_device(std::move(device)), m_stream(createStream()), m_started(createEvent(cudaEventDefault)),
          m_stopped(createEvent(cudaEventDefault)),
          m_finished(createEvent(cudaEventBlockingSync | cudaEventDisableTiming))
    {
    }

    ~CudaQueue() override { m_device.release(cudaStreamSynchronize, m_stream.get()); }

    Memory allocateDevice(std::size_t bytes) override
    {
        return allocate("cudaMalloc", cudaMalloc, cudaFree, bytes);
    }

    Memory allocatePinned(std::size_t bytes) override
    {
        return allocate("cudaMallocHost", cudaMallocHost, cudaFreeHost, bytes);
    }

    void upload(std::span<const std::byte> pinned, std::byte* device) override
    {
        copy(pinned.data(), device, pinned.size(), cudaMemcpyHostToDevice);
    }

    void download(const std::byte* device, std::span<std::byte> pinned) override
    {
        copy(device, pinned.data(), pinned.size(), cudaMemcpyDeviceToHost);
    }

    void copyOnDevice(const std::byte* from, std::byte* to, std::size_t bytes) override
    {
        copy(from, to, bytes, cudaMemcpyDeviceToDevice);
    }

    void zero(std::byte* device, std::size_t bytes) override
    {
        m_device.call("cudaMemsetAsync", cudaMemsetAsync, device, 0, bytes, m_stream.get());
    }

    void launch(Kernel kernel, const Launch& launch) override
    {
        m_device.call("cudaLaunchKernel", launchKernel, kernel, launch, m_stream.get());
    }

    void startClock() override { record(m_started); }
    void stopClock() override { record(m_stopped); }

    double finish() override
    {
        // Waiting on the stream would spin, on a core that another thread needs for reading.
        record(m_finished);
        m_device.call("cudaEventSynchronize", cudaEventSynchronize, m_finished.get());
        float milliseconds = 0;
        m_device.call("cudaEventElapsedTime", cudaEventElapsedTime, &milliseconds, m_started.get(),
                      m_stopped.get());
        return milliseconds / 1000.0;
    }

private:
    using Stream = std::shared_ptr<std::remove_pointer_t<cudaStream_t>>;
    using Event = std::shared_ptr<std::remove_pointer_t<cudaEvent_t>>;

    Stream createStream() const
    {
        cudaStream_t stream = nullptr;
        m_device.call("cudaStreamCreateWithFlags", cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
        return {stream, [device = m_device](cudaStream_t old) { device.release(cudaStreamDestroy, old); }};
    }

    Event createEvent(unsigned flags) const
    {
        cudaEvent_t event = nullptr;
        m_device.call("cudaEventCreateWithFlags", cudaEventCreateWithFlags, &event, flags);
        return {event, [device = m_device](cudaEvent_t old) { device.release(cudaEventDestroy, old); }};
    }

    Memory allocate(std::string_view call, cudaError_t (*obtain)(void**, std::size_t),
                    cudaError_t (*free)(void*), std::size_t bytes) const
    {
        void* memory = nullptr;
        const cudaError_t status = m_device.attempt(obtain, &memory, bytes);
        if (status == cudaErrorMemoryAllocation) {
            forgetCudaError();
            return nullptr;
        }
        m_device.check(call, status);
        return {static_cast<std::byte*>(memory),
                [device = m_device, free](void* old) { device.release(free, old); }};
    }

    void copy(const std::byte* from, std::byte* to, std::size_t bytes, cudaMemcpyKind direction) const
    {
        m_device.call("cudaMemcpyAsync", cudaMemcpyAsync, to, from, bytes, direction, m_stream.get());
    }

    void record(const Event& event) const
    {
        m_device.call("cudaEventRecord", cudaEventRecord, event.get(), m_stream.get());
    }

    CudaDevice m_device;
    Stream m_stream;
    Event m_started;
    Event m_stopped;
    Event m_finished;
};

class CudaAccelerator final : public Accelerator {
public:
    explicit CudaAccelerator(CudaDevice device) : m_device(std::move(device)) {}

    std::string name() const override { return deviceText(Device::cuda(m_device.index)); }
    std::unique_ptr<Queue> createQueue() const override { return std::make_unique<CudaQueue>(m_device); }

    std::uint64_t freeBytes() const override
    {
        std::size_t available = 0;
        std::size_t total = 0;
        m_device.call("cudaMemGetInfo", cudaMemGetInfo, &available, &total);
        return available;
    }

private:
    CudaDevice m_device;
};

} // namespace

std::shared_ptr<const Accelerator> openAccelerator(int index, const GpuProperties& gpu)
{
    CudaDevice device{index, fmt::format("{} ({})", deviceText(Device::cuda(index)), gpu.name)};
    const cudaError_t status = device.attempt(loadKernels);
    forgetCudaError();
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
        throw deviceError(
            "This build has no kernels for {}, whose compute capability is {}.{}. Build with "
            "-DCMAKE_CUDA_ARCHITECTURES={} and a CUDA Toolkit that has it, or use --device cpu.",
            device.label, gpu.computeCapability / 10, gpu.computeCapability % 10, gpu.computeCapability);
    }
    if (status == cudaErrorUnsupportedPtxVersion || status == cudaErrorCallRequiresNewerDriver) {
        throw deviceError(
            "The NVIDIA driver is too old to load this build's kernels on {}. Update it, or use "
            "--device cpu.",
            device.label);
    }
    device.check("cudaFuncGetAttributes", status);
    return std::make_shared<CudaAccelerator>(std::move(device));
}

} // namespace quantloupe::gpu
