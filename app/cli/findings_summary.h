#pragma once

#include "app/cli/console.h"
#include "core/analysis/finding.h"

#include <span>

namespace quantloupe::cli {

Style severityStyle(Severity severity);

/// A paragraph for each code, the gravest first. Unless `unfolded`, its length does not grow with the
/// number of findings.
void printFindings(Console& out, std::span<const Finding> findings, bool unfolded);

} // namespace quantloupe::cli
