#pragma once

#include "core/compute/backends.h"
#include "core/scheduling/execution.h"

#include <quantloupe/error.h>

namespace quantloupe {

/// The warning for a job that the CPU has taken over.
Finding gpuFailedFinding(const Error& failure);

/// Opens the chosen device as `execution.backend`, and returns job(execution).
///
/// If a GPU that "auto" chose fails, the job is called again on the CPU, with Execution::fallback set. So a
/// job must keep nothing from a call that throws. The failure of a device that was named is thrown.
template <typename Job>
auto runOnDevice(const BackendChoice& choice, const Workload& workload, Execution execution, const Job& job)
{
    execution.backend = openBackend(choice, workload);
    try {
        return job(execution);
    } catch (const Error& error) {
        if (error.kind() != Error::Kind::Device || parseDevice(choice.device))
            throw;
        execution.fallback = gpuFailedFinding(error);
    }
    execution.backend = openBackend({"cpu", choice.simd});
    return job(execution);
}

} // namespace quantloupe
