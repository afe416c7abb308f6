#include "core/compute/estimate.h"

#include <algorithm>

namespace quantloupe {
namespace {

// docs/hardware.md gives the grounds for these. Times are in seconds.
constexpr double nanosecond = 1e-9;
constexpr double hostFileTimePerByte = 0.1 * nanosecond; // On one thread, whichever device computes.
constexpr double cpuDequantizeTime = 0.3 * nanosecond;
constexpr double gpuStartTime = 1.0;
constexpr double gpuLinkTimePerByte = 0.05 * nanosecond;
constexpr double gpuSchemeTime = 0.02 * nanosecond;

/// For one thread to measure one weight under one scheme.
double cpuSchemeTime(const DeviceFacts& cpu)
{
    const auto has = [&](std::string_view name) {
        const auto found = std::ranges::find(cpu.capabilities, name, &Capability::name);
        return found != cpu.capabilities.end() && found->present;
    };
    if (has("AVX-512"))
        return 0.6 * nanosecond;
    if (has("AVX2"))
        return 0.8 * nanosecond;
    return (cpu.features.supportsInt4Packed ? 1.4 : 20) * nanosecond; // 128-bit vectors, or none.
}

} // namespace

TimeEstimate estimateTime(const Workload& workload, const DeviceFacts& cpu, int threads)
{
    const std::int64_t cores = cpu.features.maxParallelOps;
    const auto working = static_cast<double>(threads > 0 ? std::min<std::int64_t>(threads, cores) : cores);
    const auto elements = static_cast<double>(workload.elements);
    const auto bytes = static_cast<double>(workload.linkBytes);
    const double measurements = elements * static_cast<double>(workload.schemes);

    const double files = bytes * hostFileTimePerByte / working;
    const double cpuWork = workload.kind == Workload::Kind::Analysis ? measurements * cpuSchemeTime(cpu)
                                                                     : elements * cpuDequantizeTime;
    // Reading, copying and the kernels overlap, so the slowest sets the pace.
    return {files + (cpuWork / working),
            gpuStartTime + std::max({files, bytes * gpuLinkTimePerByte, measurements * gpuSchemeTime})};
}

} // namespace quantloupe
