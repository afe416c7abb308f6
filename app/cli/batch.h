#pragma once

#include "app/cli/command.h"
#include "app/cli/outcome.h"

namespace quantloupe::cli {

/// Runs the command, once for each of its checkpoints if it has several, and says what went wrong.
/// Returns the worst status.
ExitStatus runOnEachCheckpoint(const Command& command, Arguments arguments, Console& out);

} // namespace quantloupe::cli
