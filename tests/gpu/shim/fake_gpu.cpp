#include "tests/gpu/shim/fake_gpu.h"

#include "core/compute/backends.h"
#include "gpu/gpu_backend.h"
#include "tests/gpu/shim/kernels.h"

#include <cstring>
#include <utility>

namespace quantloupe::shim {

class FakeGpu::FakeQueue final : public gpu::Queue {
public:
    explicit FakeQueue(FakeGpu& gpu) : m_gpu(gpu)
    {
        const std::scoped_lock lock(m_gpu.m_mutex);
        ++m_gpu.m_queues;
    }

    ~FakeQueue() override
    {
        drain();
        const std::scoped_lock lock(m_gpu.m_mutex);
        --m_gpu.m_queues;
    }

    gpu::Memory allocateDevice(std::size_t bytes) override
    {
        m_gpu.enter("allocateDevice");
        return m_gpu.allocate(Space::Device, bytes);
    }

    gpu::Memory allocatePinned(std::size_t bytes) override
    {
        m_gpu.enter("allocatePinned");
        return m_gpu.refusesToPin ? nullptr : m_gpu.allocate(Space::Pinned, bytes);
    }

    void upload(std::span<const std::byte> pinned, std::byte* device) override
    {
        copy("upload", Space::Pinned, pinned.data(), Space::Device, device, pinned.size());
    }

    void download(const std::byte* device, std::span<std::byte> pinned) override
    {
        copy("download", Space::Device, device, Space::Pinned, pinned.data(), pinned.size());
    }

    void copyOnDevice(const std::byte* from, std::byte* to, std::size_t bytes) override
    {
        copy("copyOnDevice", Space::Device, from, Space::Device, to, bytes);
    }

    void zero(std::byte* device, std::size_t bytes) override
    {
        enqueue("zero", {{Space::Device, device, bytes}}, [=] { std::memset(device, 0, bytes); });
    }

    void launch(gpu::Kernel kernel, const gpu::Launch& launch) override
    {
        if (launch.blocks == 0 || launch.jobCount == 0)
            m_gpu.noteMisuse("launch of nothing");
        // No two launches run their threads in the same order.
        const unsigned seed = m_gpu.calls("launch") + 1;
        enqueue("launch", {{Space::Device, launch.arena, launch.jobs + 1}}, [=, this] {
            runGrid(productKernel(kernel), launch, seed);
            if (m_gpu.afterKernel)
                m_gpu.afterKernel(kernel, launch);
        });
    }

    void startClock() override
    {
        enqueue("startClock", {}, [this] { m_marks = 1; });
    }

    void stopClock() override
    {
        enqueue("stopClock", {}, [this] { m_marks *= 2; });
    }

    double finish() override
    {
        m_gpu.enter("finish");
        drain();
        if (std::exchange(m_marks, 0) != 2)
            m_gpu.noteMisuse("finish without both marks of the clock");
        return 0.5;
    }

private:
    struct Use {
        Space space;
        const std::byte* start;
        std::size_t bytes;
        std::uint64_t serial = 0;
    };

    struct Operation {
        std::string name;
        std::vector<Use> uses;
        std::function<void()> run;
    };

    void copy(const std::string& name, Space source, const std::byte* from, Space target, std::byte* to,
              std::size_t bytes)
    {
        enqueue(name, {{source, from, bytes}, {target, to, bytes}}, [=] { std::memcpy(to, from, bytes); });
    }

    void enqueue(const std::string& name, std::vector<Use> uses, std::function<void()> run)
    {
        m_gpu.enter(name);
        for (Use& use : uses) {
            use.serial = m_gpu.serialOf(use.space, use.start, use.bytes);
            if (use.serial == 0)
                return m_gpu.noteMisuse(name + " out of bounds, or in the wrong kind of memory");
        }
        m_pending.push_back({name, std::move(uses), std::move(run)});
    }

    void drain()
    {
        for (const Operation& operation : std::exchange(m_pending, {})) {
            for (const Use& use : operation.uses) {
                if (m_gpu.serialOf(use.space, use.start, use.bytes) != use.serial)
                    return m_gpu.noteMisuse(operation.name + " in memory that was freed under it");
            }
            operation.run();
        }
    }

    FakeGpu& m_gpu;
    std::vector<Operation> m_pending;
    int m_marks = 0;
};

class FakeGpu::FakeAccelerator final : public gpu::Accelerator {
public:
    explicit FakeAccelerator(FakeGpu& gpu) : m_gpu(gpu) {}

    std::string name() const override { return "fake:0"; }

    std::uint64_t freeBytes() const override
    {
        m_gpu.enter("freeBytes");
        const std::scoped_lock lock(m_gpu.m_mutex);
        return m_gpu.m_capacity - std::min(m_gpu.m_deviceBytes, m_gpu.m_capacity);
    }

    std::unique_ptr<gpu::Queue> createQueue() const override
    {
        m_gpu.enter("createQueue");
        return std::make_unique<FakeQueue>(m_gpu);
    }

private:
    FakeGpu& m_gpu;
};

std::shared_ptr<const Backend> FakeGpu::backend(std::int64_t batchElements)
{
    static const auto cpu = openBackend({"cpu"});
    return gpu::gpuBackend(std::make_shared<FakeAccelerator>(*this), batchElements, cpu->hostCodec());
}

void FakeGpu::setCapacity(std::uint64_t bytes)
{
    const std::scoped_lock lock(m_mutex);
    m_capacity = bytes;
}

int FakeGpu::calls(const std::string& name) const
{
    const std::scoped_lock lock(m_mutex);
    return m_calls.contains(name) ? m_calls.at(name) : 0;
}

std::size_t FakeGpu::liveObjects() const
{
    const std::scoped_lock lock(m_mutex);
    return m_allocations.size() + m_queues;
}

std::string FakeGpu::misuse() const
{
    const std::scoped_lock lock(m_mutex);
    return m_misuse;
}

void FakeGpu::enter(const std::string& call)
{
    if (beforeCall)
        beforeCall(call);
    const std::scoped_lock lock(m_mutex);
    ++m_calls[call];
}

void FakeGpu::noteMisuse(const std::string& text)
{
    const std::scoped_lock lock(m_mutex);
    if (m_misuse.empty())
        m_misuse = text;
}

gpu::Memory FakeGpu::allocate(Space space, std::size_t bytes)
{
    constexpr std::align_val_t alignment{256};
    const std::size_t deviceBytes = space == Space::Device ? bytes : 0;
    const std::scoped_lock lock(m_mutex);
    if (deviceBytes > 0 && m_deviceBytes + deviceBytes > m_capacity)
        return nullptr;
    auto* memory = static_cast<std::byte*>(operator new(bytes, alignment));
    // A large finite number in every float type, so that no sum or range passes over it.
    std::memset(memory, 0x7B, bytes);
    m_deviceBytes += deviceBytes;
    m_allocations[memory] = {space, bytes, ++m_serial};
    return {memory, [this, deviceBytes](std::byte* freed) {
                const std::scoped_lock freeing(m_mutex);
                m_deviceBytes -= deviceBytes;
                m_allocations.erase(freed);
                operator delete(freed, alignment);
            }};
}

std::uint64_t FakeGpu::serialOf(Space space, const std::byte* start, std::size_t bytes) const
{
    const std::scoped_lock lock(m_mutex);
    const auto after = m_allocations.upper_bound(start);
    if (after == m_allocations.begin())
        return 0;
    const auto& [base, allocation] = *std::prev(after);
    return allocation.space == space && start - base + bytes <= allocation.bytes ? allocation.serial : 0;
}

} // namespace quantloupe::shim
