#pragma once

// Small pieces of output that several commands share.

#include "app/cli/console.h"
#include "core/report/number_text.h"

namespace quantloupe {
struct Checkpoint;
}

namespace quantloupe::cli {

/// The title, the container, the files and their size, and then `lastFact` unless that is empty.
void printCheckpointTitle(Console& out, const Checkpoint& checkpoint, const std::string& lastFact);

/// "0.4 s", "12 min 5 s", "2 h 10 min"
std::string durationText(double seconds);

} // namespace quantloupe::cli
