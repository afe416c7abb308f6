#pragma once

// The work that Planning does in the background.

#include "core/jobs/plan_job.h"
#include "ui/session/planning.h"

namespace quantloupe {

/// Throws a usage Error for schemes that cannot be read.
PlanJob planJobOf(const CheckpointInput& model, const PlanSettings& settings);
/// Reads the weights.
PlanBasis measureBasis(const PlanJob& job, const JobContext& context);
/// From headers alone. Leaves out the runtimes for which nothing can be planned.
std::vector<RuntimeReach> findReaches(const CheckpointInput& model, const PlanSettings& settings,
                                      const std::stop_token& stop);
/// Fills in all but `basis` and `pins`. Without a budget, it chooses one.
void completeSolution(PlanSolution& solution, const std::optional<Budget>& budget);

/// For a plan that no budget or pin can change.
PlanSolution fixedSolution(const std::shared_ptr<const Checkpoint>& checkpoint,
                           std::shared_ptr<const Plan> plan);
/// Works out the sizes again, as people edit plans. Throws an Error if the plan cannot be written.
Plan readPlanFor(const Checkpoint& checkpoint, const fs::path& file);

} // namespace quantloupe
