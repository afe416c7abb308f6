#pragma once

#include "core/compute/backend.h"
#include "core/results/finding.h"

#include <functional>
#include <stop_token>

namespace quantloupe {

/// In elements. A tensor that is read twice counts twice.
struct Progress {
    std::uint64_t done = 0;
    std::uint64_t total = 0;
};

/// Where and how a job runs. No result depends on the number of threads.
struct Execution {
    static constexpr int maxThreads = 1024;

    std::shared_ptr<const Backend> backend;
    int threads = 0; ///< 0 for one on each core.
    /// Looked at before each panel. A job that is stopped throws Cancelled.
    std::stop_token stop;
    /// Called often and from any of the job's threads, but from one at a time.
    std::function<void(Progress)> onProgress;
    /// Called by every thread before each batch. It may block, to leave the cores to a more urgent job.
    std::function<void()> beforeBatch;
    /// Set where the job runs on the CPU because a GPU failed. The job adds it to its findings.
    std::optional<Finding> fallback;
};

} // namespace quantloupe
