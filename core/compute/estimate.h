#pragma once

// How long a job would take on the CPU and on a GPU, for `--device auto`. Asking a GPU about itself costs
// more than most jobs do, so the GPU is an assumed one.

#include "core/compute/hardware.h"

namespace quantloupe {

/// The part of a job that a GPU could take over. The default is nothing, which stays on the CPU.
struct Workload {
    enum class Kind : std::uint8_t { Analysis, Dequantization };

    Kind kind = Kind::Analysis;
    std::uint64_t elements = 0;
    std::uint64_t linkBytes = 0; ///< To the GPU and back.
    std::size_t schemes = 0;     ///< Of an analysis.
};

struct TimeEstimate {
    double cpuSeconds = 0;
    double gpuSeconds = 0; ///< With CUDA's start-up.

    bool favoursGpu() const { return gpuSeconds < cpuSeconds; }
};

/// `threads` is 0 for one on each core.
TimeEstimate estimateTime(const Workload& workload, const DeviceFacts& cpu, int threads);

} // namespace quantloupe
