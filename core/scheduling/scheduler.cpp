#include "core/scheduling/scheduler.h"

#include "core/base/read_scope.h"
#include "core/scheduling/host_encoding.h"
#include "core/scheduling/parallel.h"

#include <quantloupe/error.h>

#include <numeric>

namespace quantloupe {
namespace {

int threadCount(const Execution& execution)
{
    return std::clamp(execution.backend->threadsFor(execution.threads, defaultThreads()), 1,
                      Execution::maxThreads);
}

/// Where each batch starts, and then where the last one ends.
std::vector<std::size_t> batchBounds(std::span<const std::int64_t> sizes, std::int64_t batchElements)
{
    std::vector<std::size_t> bounds;
    std::int64_t filled = 0;
    for (std::size_t item = 0; item < sizes.size(); ++item) {
        if (item == 0 || filled + sizes[item] > batchElements) {
            bounds.push_back(item);
            filled = 0;
        }
        filled += sizes[item];
    }
    bounds.push_back(sizes.size());
    return bounds;
}

} // namespace

Scheduler::Scheduler(const Execution& execution, std::uint64_t totalElements)
    : m_execution(execution), m_total(totalElements), m_threads(threadCount(execution))
{
    execution.backend->requireTrusted();
}

bool Scheduler::isFullWave(std::size_t items, std::int64_t elements) const
{
    // Threads idle for about half a batch at the end of a wave, which this keeps near 1% of it.
    const std::int64_t batch = std::max(m_execution.backend->batchElements(), std::int64_t{1} << 19);
    return elements >= 64 * batch * std::ssize(m_threads) ||
           items >= std::min<std::size_t>(512 * m_threads.size(), 32768);
}

void Scheduler::run(std::span<const std::int64_t> sizes, const Work& work)
{
    const std::vector<std::size_t> bounds = batchBounds(sizes, m_execution.backend->batchElements());
    const auto runBatch = [&](std::size_t batch, int thread) {
        if (m_execution.beforeBatch)
            m_execution.beforeBatch();
        throwIfStopped();
        std::optional<ReadObserver> observer;
        if (m_onRead)
            observer.emplace(m_onRead);
        work(bounds[batch], bounds[batch + 1], stateOfThread(thread));
        const auto done = sizes.subspan(bounds[batch], bounds[batch + 1] - bounds[batch]);
        advance(std::reduce(done.begin(), done.end()));
    };
    try {
        const ReadScope scope(m_execution.stop);
        inParallel(bounds.size() - 1, static_cast<int>(m_threads.size()), runBatch);
    } catch (...) {
        // An earlier batch's error, or a stop, must not hide that the device gave a wrong result.
        m_execution.backend->requireTrusted();
        throw;
    }
    m_execution.backend->requireTrusted(); // Another job may have caught the same device.
    advance(0);
}

void Scheduler::throwIfStopped() const
{
    if (m_execution.stop.stop_requested())
        throw Cancelled();
}

ThreadState& Scheduler::stateOfThread(int thread)
{
    ThreadState& state = m_threads[thread];
    if (!state.worker) {
        state.worker = workerWithHostEncoding(*m_execution.backend);
        state.decoding.codec = &m_execution.backend->hostCodec();
    }
    return state;
}

void Scheduler::advance(std::uint64_t elements)
{
    if (!m_execution.onProgress)
        return;
    m_done += elements;
    // A thread that finds another reporting goes back to work.
    if (const std::unique_lock lock(m_reporting, std::try_to_lock); lock)
        m_execution.onProgress({std::min(m_done.load(), m_total), m_total});
}

} // namespace quantloupe
