#include "core/inference/workspace.h"

#include "core/scheduling/parallel.h"

#include <quantloupe/error.h>

#include <bit>
#include <utility>

namespace quantloupe::inference {

Workspace::Workspace(const Execution& execution, std::uint64_t totalWork)
    : m_execution(execution), m_onProgress(std::exchange(m_execution.onProgress, {})),
      m_progress{0, totalWork}
{
    const int threads = execution.threads > 0 ? execution.threads : defaultThreads();
    m_execution.threads = std::min(threads, Execution::maxThreads);
    m_threads.assign(m_execution.threads, {DecodeContext(execution.backend->hostCodec()), {}});
    advance(0);
}

void Workspace::advance(std::uint64_t work)
{
    m_progress.done += work;
    if (m_onProgress)
        m_onProgress(m_progress);
}

Workspace::Buffer Workspace::allocate(std::int64_t rows, std::int64_t cols)
{
    // Experts get any number of tokens. Four lengths in each octave keep the lists few, and waste little.
    const auto needed = static_cast<std::size_t>(ceilDiv(rows * cols, 16)) + 1;
    const std::size_t step = std::max<std::size_t>(std::bit_floor(needed) / 4, 1);
    const std::size_t length = (needed + step - 1) / step * step;

    std::vector<Memory>& unused = m_unused[length];
    if (unused.empty())
        unused.push_back(std::make_unique_for_overwrite<CacheLine[]>(length)); // NOLINT(*-avoid-c-arrays)
    CacheLine* const lines = unused.back().release();
    unused.pop_back();
    const std::shared_ptr<float> memory(lines->values.data(),
                                        [&unused, lines](float*) { unused.emplace_back(lines); });
    return {memory, {memory.get(), rows, cols, cols}};
}

Workspace::Buffer Workspace::allocateZeros(std::int64_t rows, std::int64_t cols)
{
    Buffer buffer = allocate(rows, cols);
    forEachRow(buffer.view, [&](std::int64_t row) { std::fill_n(buffer.view.row(row), cols, 0.0F); });
    return buffer;
}

void Workspace::releaseUnused()
{
    for (auto& [length, unused] : m_unused)
        unused.clear();
}

void Workspace::forEachTask(std::int64_t tasks, const std::function<void(std::int64_t, int)>& work) const
{
    inParallel(tasks, m_execution.threads, [&](std::size_t task, int thread) {
        if (m_execution.beforeBatch)
            m_execution.beforeBatch();
        if (m_execution.stop.stop_requested())
            throw Cancelled();
        work(static_cast<std::int64_t>(task), thread);
    });
}

void Workspace::forEachRow(MatrixView matrix, const std::function<void(std::int64_t)>& work) const
{
    constexpr std::int64_t valuesInTask = 1 << 16;
    const std::int64_t rows = ceilDiv(valuesInTask, matrix.cols);
    forEachTask(ceilDiv(matrix.rows, rows), [&](std::int64_t task, int) {
        for (std::int64_t row = task * rows; row < std::min((task + 1) * rows, matrix.rows); ++row)
            work(row);
    });
}

float* Workspace::scratch(int thread, std::int64_t floats)
{
    std::vector<float>& memory = m_threads[thread].scratch;
    memory.resize(std::max<std::size_t>(memory.size(), floats));
    return memory.data();
}

} // namespace quantloupe::inference
