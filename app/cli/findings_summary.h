#pragma once

#include "app/cli/console.h"
#include "core/results/finding.h"

#include <span>

namespace quantloupe::cli {

/// That of the gravest finding, or Good if there are only notes.
Style verdictStyle(std::span<const Finding> findings);

/// A paragraph for each code, the gravest first. Unless `unfolded`, its length does not grow with the
/// number of findings.
void printFindings(Console& out, std::span<const Finding> findings, bool unfolded);

} // namespace quantloupe::cli
