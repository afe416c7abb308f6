#pragma once

#include "core/formats/scheme.h"
#include "core/jobs/gate_options.h"
#include "core/jobs/job_inputs.h"
#include "core/jobs/report_files.h"

namespace quantloupe {

/// Measures what each scheme would lose on each matrix, and what `quantize` would write with it.
struct AnalyzeJob {
    CheckpointInput checkpoint;
    std::vector<Scheme> schemes; ///< Empty for the default ones.
    TensorFilter filter;
    ImportanceInput importance;
    Part part;
    GateOptions gates;
    ReportOptions reports;
    /// Gets each tensor's result as soon as it is known, in order, on the calling thread.
    std::function<void(const TensorAnalysis&)> onTensor;
};

struct AnalyzeOutcome {
    std::shared_ptr<const Checkpoint> checkpoint;
    Analysis analysis;
    double seconds = 0; ///< Of JobStage::Working, as in every outcome.
};

AnalyzeOutcome runJob(const AnalyzeJob& job, const JobContext& context = {});

} // namespace quantloupe
