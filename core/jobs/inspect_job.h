#pragma once

#include "core/jobs/gate_options.h"
#include "core/jobs/job.h"
#include "core/jobs/job_inputs.h"

namespace quantloupe {

/// Lists a checkpoint's tensors. Reads headers only.
struct InspectJob {
    CheckpointInput checkpoint;
    TensorFilter filter;
    GateOptions gates;
};

struct InspectOutcome {
    std::shared_ptr<const Checkpoint> checkpoint;
    std::vector<const Tensor*> tensors; ///< Those that the filter accepts.
    std::vector<Finding> findings;
};

InspectOutcome runJob(const InspectJob& job, const JobContext& context = {});

} // namespace quantloupe
