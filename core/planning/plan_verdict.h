#pragma once

#include "core/planning/plan_rival.h"

namespace quantloupe {

/// What the plan takes, in one sentence, for the terminal, the window and reports alike.
std::string planVerdict(const Plan& plan);

/// One sentence on how the plan compares with the best single scheme that fits the budget. `uniformPlans`
/// come from the Planner; the caller may shorten their names.
std::string planRivalText(const Plan& plan, const Budget& budget, std::span<const UniformPlan> uniformPlans);

} // namespace quantloupe
