#pragma once

#include "core/base/matrix_view.h"
#include "core/layouts/tensor.h"
#include "core/scheduling/execution.h"

#include <map>

namespace quantloupe::inference {

/// The threads and the memory of a job that runs a model. Only the thread that made it may call it, apart
/// from the functions that take a thread's number.
class Workspace {
public:
    /// Dense rows that go back to the workspace when the last copy of this is gone.
    struct Buffer {
        std::shared_ptr<float> memory;
        MatrixView view;
    };

    /// `totalWork` is the sum of all calls of advance().
    Workspace(const Execution& execution, std::uint64_t totalWork);
    Workspace(const Workspace&) = delete;
    Workspace& operator=(const Workspace&) = delete;

    /// The job's own, without its callback for progress.
    const Execution& execution() const { return m_execution; }
    void advance(std::uint64_t work);

    /// Its values are whatever the memory held before.
    Buffer allocate(std::int64_t rows, std::int64_t cols);
    Buffer allocateZeros(std::int64_t rows, std::int64_t cols);
    /// Frees the memory that no buffer holds, before work that needs other sizes.
    void releaseUnused();

    /// Calls work(task, thread) for each task, in parallel. Throws Cancelled once the job is stopped.
    void forEachTask(std::int64_t tasks,
                     const std::function<void(std::int64_t task, int thread)>& work) const;
    /// Likewise, for short work on each row of a matrix.
    void forEachRow(MatrixView matrix, const std::function<void(std::int64_t row)>& work) const;

    DecodeContext& decoding(int thread) { return m_threads[thread].decoding; }
    /// Memory that lasts until the thread's next call of this.
    float* scratch(int thread, std::int64_t floats);

private:
    struct alignas(128) ThreadMemory {
        DecodeContext decoding;
        std::vector<float> scratch;
    };
    /// Aligned for the widest vectors.
    struct alignas(64) CacheLine {
        std::array<float, 16> values;
    };
    using Memory = std::unique_ptr<CacheLine[]>; // NOLINT(*-avoid-c-arrays): a vector would zero it.

    Execution m_execution;
    std::function<void(Progress)> m_onProgress;
    Progress m_progress;
    std::vector<ThreadMemory> m_threads;
    /// By their length in cache lines. Fresh memory costs a page fault for every 4 KiB, so buffers are
    /// reused.
    std::map<std::size_t, std::vector<Memory>> m_unused;
};

} // namespace quantloupe::inference
