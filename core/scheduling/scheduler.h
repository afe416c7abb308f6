#pragma once

#include "core/base/read_observer.h"
#include "core/layouts/tensor.h"
#include "core/scheduling/execution.h"

#include <atomic>
#include <mutex>

namespace quantloupe {

/// What one thread of a job keeps from batch to batch. It shares no cache line with the next thread's.
struct alignas(128) ThreadState {
    std::unique_ptr<Worker> worker;
    DecodeContext decoding;
};

/// Spreads a job's work over threads, and tends its progress and cancellation.
class Scheduler {
public:
    /// Items [begin, end) of the list that run() was given.
    using Work = std::function<void(std::size_t begin, std::size_t end, ThreadState& thread)>;

    /// `totalElements` is the sum of the sizes that all calls of run() will be given.
    Scheduler(const Execution& execution, std::uint64_t totalElements);

    /// Whether a list is long enough to keep every thread busy. Jobs run such lists one after another, so
    /// that their memory does not grow with the checkpoint.
    bool isFullWave(std::size_t items, std::int64_t elements) const;

    /// Runs items of these sizes, in elements, in batches that suit the backend. If any throw, this throws
    /// what the earliest item did.
    void run(std::span<const std::int64_t> sizes, const Work& work);

    /// Shows `callback` all that later calls of run() read from files, on the threads that read it.
    void observeReads(ReadObserver::Callback callback) { m_onRead = std::move(callback); }

    void throwIfStopped() const;

private:
    ThreadState& stateOfThread(int thread);
    void advance(std::uint64_t elements);

    const Execution& m_execution;
    std::uint64_t m_total;
    std::atomic<std::uint64_t> m_done = 0;
    ReadObserver::Callback m_onRead;
    std::mutex m_reporting;
    std::vector<ThreadState> m_threads;
};

} // namespace quantloupe
