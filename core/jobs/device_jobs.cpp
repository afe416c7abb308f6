#include "core/jobs/device_jobs.h"

namespace quantloupe {

HardwareOutcome runJob(const HardwareJob& job, const JobContext& context)
{
    HardwareOutcome outcome{.hardware = job.described ? *job.described : describeHardware()};
    if (job.measure) {
        runStage(JobStage::Working, {}, context, [&](const Execution& execution) {
            outcome.speeds = measureHardware(outcome.hardware, execution);
        });
    }
    return outcome;
}

SelftestOutcome runJob(const SelftestJob& /*job*/, const JobContext& context)
{
    const BackendChoice tested{context.backend.device, context.backend.simd};
    SelftestOutcome outcome;
    outcome.seconds = runStage(JobStage::Working, {}, context, [&](const Execution& execution) {
        outcome.result = selftest(tested, execution);
    });
    return outcome;
}

} // namespace quantloupe
