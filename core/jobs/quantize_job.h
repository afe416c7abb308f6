#pragma once

#include "core/jobs/gate_options.h"
#include "core/jobs/job.h"
#include "core/jobs/job_inputs.h"
#include "core/writing/quantize.h"

namespace quantloupe {

/// Writes a quantized checkpoint. A stop throws WriteCancelled if it leaves something on the disk.
struct QuantizeJob {
    CheckpointInput checkpoint;
    SchemeChoice choice;
    /// Read as the plan, unless `choice` has one. The plan's importance file is looked for beside it.
    fs::path planFile;
    ImportanceInput importance; ///< If empty, a plan's own importance file is used.
    WriteOptions writing;
    GateOptions gates;
};

struct QuantizeOutcome {
    std::shared_ptr<const Checkpoint> checkpoint;
    const OutputLayout* layout = nullptr;
    std::size_t quantizedTensors = 0;
    QuantizeResult result;
    /// False for a part that leaves the output to another part, which then answers for all of them.
    bool isFinal = true;
    double seconds = 0;
};

QuantizeOutcome runJob(const QuantizeJob& job, const JobContext& context = {});

/// Throws a usage Error unless there is a scheme or a plan, but not both, or else rules alone.
void requireOneSchemeSource(bool hasScheme, bool hasPlan, bool hasRules);

} // namespace quantloupe
