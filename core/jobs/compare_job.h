#pragma once

#include "core/compare/pairing.h"
#include "core/jobs/gate_options.h"
#include "core/jobs/job_inputs.h"
#include "core/jobs/report_files.h"

namespace quantloupe {

/// Measures what a copy of a model has lost, and says why.
struct CompareJob {
    CheckpointInput original;
    CheckpointInput copy;
    TensorFilter filter;           ///< On the original's names.
    std::vector<std::string> maps; ///< Each is REGEX=REPLACEMENT.
    /// The pairs to measure, for a caller that has paired the two open checkpoints already. May be null.
    std::shared_ptr<const Pairing> pairing;
    ImportanceInput importance; ///< Of the original.
    GateOptions gates;
    ReportOptions reports;
    /// Gets each pair's result in order, on the calling thread. Its Counterpart::cause may still change.
    std::function<void(const TensorAnalysis&)> onTensor;
};

struct CompareOutcome {
    Analysis comparison;
    double seconds = 0;
    std::shared_ptr<const Importance> importance; ///< For the next copy of the same original. May be null.
};

CompareOutcome runJob(const CompareJob& job, const JobContext& context = {});

} // namespace quantloupe
