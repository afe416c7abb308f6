#pragma once

#include "app/cli/console.h"
#include "core/results/evaluation.h"

namespace quantloupe::cli {

/// Without `seconds`, it is a saved one. Unless `unfolded`, only the ranking grows with the candidates.
void printEvaluationSummary(Console& out, const Evaluation& evaluation, std::optional<double> seconds,
                            bool unfolded);

} // namespace quantloupe::cli
