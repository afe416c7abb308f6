#include "core/jobs/check_job.h"

#include "core/checks/check.h"
#include "core/maps/pooled_maps.h"

namespace quantloupe {

CheckOutcome runJob(const CheckJob& job, const JobContext& context)
{
    const Gates gates = job.gates.parse();
    requireDevice(context);
    ReportFiles reports(job.reports, inputPaths({job.checkpoint}));

    const auto checkpoint = job.checkpoint.salvage(context.stop);
    CheckRequest request{
        .filter = job.filter, .headersOnly = job.headersOnly, .verifyHashes = job.verifyHashes};
    if (job.onHeaders) {
        request.onHeaders = [&](CheckResult early) {
            gates.allow(early.findings);
            job.onHeaders(*checkpoint, early);
        };
    }

    CheckOutcome outcome;
    outcome.seconds = runStage(JobStage::Working, {}, context, [&](const Execution& execution) {
        outcome.backend = execution.backend->name();
        outcome.result = check(*checkpoint, request, execution);
    });
    gates.allow(outcome.result.findings);

    if (reports.wanted()) {
        reports.hideFoldersOf(*checkpoint);
        const auto maps = [&](std::uint64_t bytes, const Execution& execution) {
            return poolCheckMaps(*checkpoint, outcome.result, bytes, execution, job.filter);
        };
        reports.write(reports.make(outcome.result, outcome.backend, context, maps), context);
    }
    return outcome;
}

} // namespace quantloupe
