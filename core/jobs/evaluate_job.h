#pragma once

#include "core/formats/scheme.h"
#include "core/inference/runtime_rounding.h"
#include "core/jobs/gate_options.h"
#include "core/jobs/job_inputs.h"
#include "core/jobs/report_files.h"
#include "core/tokens/token_windows.h"

namespace quantloupe {

/// Runs a model and its candidates on a text, and measures how far their predictions differ.
struct EvaluateJob {
    CheckpointInput original;
    std::vector<CheckpointInput> copies;
    std::vector<Scheme> schemes;
    std::vector<fs::path> planFiles;
    bool hasNoiseFloor = false;    ///< Adds a candidate of that kind.
    bool hasDefaultSchemes = true; ///< They are taken if there is no copy, scheme or plan.
    ImportanceInput importance;    ///< For the schemes that search. A plan finds its own.
    TextOptions text;
    std::optional<Destination> savedTokenIds;
    RoundingOptions rounding;
    std::optional<double> maxKl;
    GateOptions gates;
    ReportOptions reports;
    /// Called after each layer, on the calling thread. Only names, sizes, layers and ranges are known by
    /// then.
    std::function<void(const Evaluation& soFar)> onLayer;
};

struct EvaluateOutcome {
    Evaluation evaluation;
    double seconds = 0;
};

EvaluateOutcome runJob(const EvaluateJob& job, const JobContext& context = {});

} // namespace quantloupe
