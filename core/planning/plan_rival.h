#pragma once

#include "core/planning/planner.h"

namespace quantloupe {

/// One of Planner::uniformPlans().
using UniformPlan = std::pair<std::string, FrontierPoint>;

/// What a plan is held against: the single scheme with the least error within the budget. Null if none fits.
const UniformPlan* rivalWithin(const Budget& budget, std::span<const UniformPlan> plans);

} // namespace quantloupe
