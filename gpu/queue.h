#pragma once

// All that the backend asks of CUDA. The host code sees only this, so tests can run it without a GPU.

#include "gpu/jobs.h"

#include <memory>
#include <span>
#include <string>

namespace quantloupe::gpu {

/// Frees itself. Aligned to 256 bytes.
using Memory = std::shared_ptr<std::byte>;

/// A stream: what is queued runs in order, and has run only when finish() returns. One thread uses it at a
/// time, though not always the same one. Any failure throws a device Error that names the call.
class Queue {
public:
    /// Waits for what is still queued. Memory may outlive the queue that allocated it.
    virtual ~Queue() = default;

    /// Null if the device has too little memory.
    virtual Memory allocateDevice(std::size_t bytes) = 0;
    virtual Memory allocatePinned(std::size_t bytes) = 0;

    virtual void upload(std::span<const std::byte> pinned, std::byte* device) = 0;
    virtual void download(const std::byte* device, std::span<std::byte> pinned) = 0;
    virtual void copyOnDevice(const std::byte* from, std::byte* to, std::size_t bytes) = 0;
    virtual void zero(std::byte* device, std::size_t bytes) = 0;
    virtual void launch(Kernel kernel, const Launch& launch) = 0;

    /// Marks the two ends of what finish() times.
    virtual void startClock() = 0;
    virtual void stopClock() = 0;
    /// Sleeps until all is done. Returns the seconds between the marks, which must have been queued.
    virtual double finish() = 0;
};

/// A GPU.
class Accelerator {
public:
    virtual ~Accelerator() = default;

    /// "cuda:0"
    virtual std::string name() const = 0;
    virtual std::uint64_t freeBytes() const = 0;
    /// Safe to call from any thread.
    virtual std::unique_ptr<Queue> createQueue() const = 0;
};

} // namespace quantloupe::gpu
