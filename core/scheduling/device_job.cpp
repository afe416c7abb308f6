#include "core/scheduling/device_job.h"

#include <fmt/core.h>

namespace quantloupe {

Finding gpuFailedFinding(const Error& failure)
{
    return {FindingCode::GpuFailed, Severity::Warning, std::nullopt,
            fmt::format("The GPU failed, so its results were discarded and the CPU did the job. {}",
                        failure.what())};
}

} // namespace quantloupe
