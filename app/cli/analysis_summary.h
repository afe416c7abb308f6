#pragma once

#include "app/cli/console.h"
#include "core/results/part.h"
#include "core/results/result.h"

namespace quantloupe::cli {

/// About a screenful, however many tensors there are.
void printAnalysisSummary(Console& out, const Analysis& analysis, std::optional<double> seconds,
                          Part part = {});

} // namespace quantloupe::cli
