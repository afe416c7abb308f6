#pragma once

// Does every backend here agree with the scalar reference?

#include "core/compute/backends.h"
#include "core/compute/conformance.h"
#include "core/results/finding.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

struct BackendChecks {
    std::string backend;
    std::vector<ConformanceResult> checks;

    std::size_t passed() const;
};

struct SelftestResult {
    std::vector<BackendChecks> backends;
    std::vector<Finding> findings; ///< An error for each check that failed.
};

/// Runs each backend's kernels on the conformance panels, and then the whole engine on several threads.
/// Of `execution`, only the stop token and the progress, which counts checks, are used.
SelftestResult testBackends(std::span<const std::shared_ptr<const Backend>> backends,
                            const Execution& execution);

/// The same for this machine's backends, all of them unless one is named. A note says why there is no GPU.
SelftestResult selftest(const BackendChoice& choice, const Execution& execution);

} // namespace quantloupe
