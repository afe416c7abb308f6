#pragma once

#include "app/cli/console.h"
#include "core/results/result.h"

namespace quantloupe::cli {

void printComparisonSummary(Console& out, const Analysis& comparison, std::optional<double> seconds,
                            bool unfolded);

} // namespace quantloupe::cli
