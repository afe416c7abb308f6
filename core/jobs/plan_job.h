#pragma once

#include "core/jobs/gate_options.h"
#include "core/jobs/job_inputs.h"
#include "core/jobs/report_files.h"
#include "core/planning/planner.h"

namespace quantloupe {

/// Chooses a scheme for each linear layer, for the least error within a budget.
struct PlanJob {
    CheckpointInput checkpoint;
    Budget budget;
    std::optional<CheckpointInput>
        like;                    ///< A quantized copy whose choices are taken. The budget is then ignored.
    std::vector<Scheme> schemes; ///< The candidates. Empty for those of the target.
    std::string target;          ///< A loaderName(), or "".
    std::string layout;          ///< Empty for the default.
    TensorFilter filter;
    ImportanceInput importance;
    /// For `quantize --plan`. A calibration is saved beside it: plan.importance.safetensors for plan.json.
    std::optional<Destination> planFile;
    std::optional<Destination> recipeFile;      ///< For llm-compressor.
    std::optional<Destination> tensorTypesFile; ///< For llama-quantize.
    GateOptions gates;
    ReportOptions reports;
};

struct PlanOutcome {
    Plan plan;
    std::string rivalText; ///< planRivalText(), or a sentence on the copy that the plan is like.
    double seconds = 0;
    std::shared_ptr<const Checkpoint> checkpoint;
    fs::path savedImportance; ///< Empty unless a calibration was saved beside the plan.
};

PlanOutcome runJob(const PlanJob& job, const JobContext& context = {});

/// Only reads the weights, for a caller that tries many budgets. Ignores the job's budget, gates and outputs.
std::shared_ptr<const Planner> measurePlanner(const PlanJob& job, const JobContext& context = {});

} // namespace quantloupe
