#pragma once

#include "core/jobs/gate_options.h"
#include "core/jobs/job.h"
#include "core/jobs/job_inputs.h"
#include "core/writing/dequantize.h"

namespace quantloupe {

/// Writes a checkpoint as plain safetensors. A stop throws WriteCancelled if it leaves something on the disk.
struct DequantizeJob {
    CheckpointInput checkpoint;
    DequantizeRequest request;
    GateOptions gates;
};

struct DequantizeOutcome {
    DequantizeResult result;
    /// False for a part that leaves the output to another part, which then answers for all of them.
    bool isFinal = true;
    double seconds = 0;
};

DequantizeOutcome runJob(const DequantizeJob& job, const JobContext& context = {});

} // namespace quantloupe
