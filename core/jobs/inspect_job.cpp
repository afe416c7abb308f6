#include "core/jobs/inspect_job.h"

namespace quantloupe {

InspectOutcome runJob(const InspectJob& job, const JobContext& context)
{
    const Gates gates = job.gates.parse();
    InspectOutcome outcome{.checkpoint = job.checkpoint.open(context.stop)};
    outcome.tensors = job.filter.select(*outcome.checkpoint);
    outcome.findings = job.filter.select(outcome.checkpoint->findings);
    gates.allow(outcome.findings);
    return outcome;
}

} // namespace quantloupe
