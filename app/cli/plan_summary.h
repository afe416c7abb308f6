#pragma once

#include "app/cli/console.h"
#include "core/results/plan.h"

namespace quantloupe::cli {

/// The size, the mix of schemes, and what the plan gains over one scheme for all.
void printPlanSummary(Console& out, const Plan& plan, const std::string& rivalText, double seconds);

} // namespace quantloupe::cli
