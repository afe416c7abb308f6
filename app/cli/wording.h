#pragma once

// Small pieces of output that several commands share.

#include "app/cli/console.h"
#include "core/report/number_text.h"

namespace quantloupe::cli {

/// "0.4 s", "12 min 5 s", "2 h 10 min"
std::string durationText(double seconds);

} // namespace quantloupe::cli
