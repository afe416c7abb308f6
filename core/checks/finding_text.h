#pragma once

// Findings and causes as the terminal, the window and reports put them.

#include "core/results/finding.h"

namespace quantloupe {

/// The title of the rule, or else the code itself.
std::string_view causeTitle(std::string_view code);

/// Whether it is about a tensor that its message does not name.
bool omitsItsTensor(const Finding& finding);
/// The message, after the tensor's name if it omits that.
std::string namedMessage(const Finding& finding);

/// Whether a Counterpart::cause is neither rounding nor a change made on purpose.
bool isFault(std::string_view cause);

} // namespace quantloupe
