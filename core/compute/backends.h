#pragma once

#include "core/compute/backend.h"
#include "core/compute/estimate.h"

#include <quantloupe/device.h>

#include <string_view>
#include <vector>

namespace quantloupe {

/// The values of `--device`, `--simd` and `--threads`.
struct BackendChoice {
    std::string device = "auto";
    std::string simd = "auto";
    int threads = 0; ///< 0 for one on each core.
    /// This process's number among a job's processes on this machine. "auto" and "cuda" choose a GPU by it.
    int localRank = 0;
};

/// Nothing for "auto". Throws a usage Error for anything but that, "cpu", "cuda" and "cuda:N".
std::optional<Device> parseDevice(std::string_view text);
/// "cpu" or "cuda:0"
std::string deviceText(Device device);

/// What `--simd` can name on this CPU, widest first. The last is "scalar", the reference.
std::vector<std::string> simdTargets();

/// Throws a usage Error for an unknown name, and a device Error for what this machine lacks.
/// "auto" is a GPU only if that would finish the workload sooner, and one can be opened.
/// A GPU comes as a guardedBackend(), so open one for each job.
std::shared_ptr<const Backend> openBackend(const BackendChoice& choice = {}, const Workload& workload = {});

/// As openBackend(), but nothing checks a GPU's results. Only for testing and timing a device.
std::shared_ptr<const Backend> openUnguardedBackend(const BackendChoice& choice);

} // namespace quantloupe
