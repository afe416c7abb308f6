#pragma once

#include "core/compute/backend.h"
#include "gpu/queue.h"

#include <functional>
#include <map>
#include <mutex>

namespace quantloupe::shim {

/// A GPU whose kernels run on the CPU. Nothing that is queued happens before finish(), memory starts as
/// garbage, and each use of memory is checked when it is queued and again when it runs.
/// It must outlive its backends.
class FakeGpu {
public:
    explicit FakeGpu(std::uint64_t capacity = std::uint64_t{1} << 30) : m_capacity(capacity) {}

    std::shared_ptr<const Backend> backend(std::int64_t batchElements = 1 << 20);

    /// Runs before each call, with its name and no lock held. It may wait, or throw as CUDA would.
    std::function<void(const std::string&)> beforeCall;
    /// Runs as the last step of each kernel. A test plants a fault by changing the arena.
    std::function<void(gpu::Kernel, const gpu::Launch&)> afterKernel;
    bool refusesToPin = false;

    /// Another program has taken memory, or given it back.
    void setCapacity(std::uint64_t bytes);
    /// How often a method of Queue or Accelerator has been called.
    int calls(const std::string& name) const;
    /// Allocations and queues.
    std::size_t liveObjects() const;
    /// The first thing done that CUDA forbids; empty if there is none.
    std::string misuse() const;

private:
    class FakeAccelerator;
    class FakeQueue;

    enum class Space { Pinned, Device };

    struct Allocation {
        Space space;
        std::size_t bytes;
        std::uint64_t serial;
    };

    void enter(const std::string& call);
    void noteMisuse(const std::string& text);
    gpu::Memory allocate(Space space, std::size_t bytes);
    /// Of the allocation that holds all these bytes; 0 if none does.
    std::uint64_t serialOf(Space space, const std::byte* start, std::size_t bytes) const;

    mutable std::mutex m_mutex;
    std::uint64_t m_capacity;
    std::uint64_t m_deviceBytes = 0;
    std::uint64_t m_serial = 0;
    std::size_t m_queues = 0;
    std::map<const std::byte*, Allocation> m_allocations;
    std::map<std::string, int> m_calls;
    std::string m_misuse;
};

} // namespace quantloupe::shim
