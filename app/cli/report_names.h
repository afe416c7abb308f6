#pragma once

// One `--report` name, for several checkpoints or parts.

#include "app/cli/command.h"

#include <span>

namespace quantloupe::cli {

/// What `{name}` becomes for each checkpoint: as much of the end of what was typed as tells them apart.
std::vector<std::string> shortNamesOf(std::span<const std::string> checkpoints);

/// Fills in `{name}` and `{part}`. Where runs would write one file, adds the missing ones as suffixes.
void nameReports(Arguments& arguments, const std::string& name, bool isBatch);

} // namespace quantloupe::cli
