#pragma once

#include "app/cli/console.h"
#include "core/results/statistics.h"

#include <span>

namespace quantloupe::cli {

struct ChartSeries {
    std::string label;
    ErrorStats errors;
};

/// A blank line, then histograms of |error| over one logarithmic axis. Nothing if there are no errors.
void printErrorChart(Console& out, std::span<const ChartSeries> series);

} // namespace quantloupe::cli
