#pragma once

// Findings and causes as the terminal, the window and reports put them.

#include "core/results/finding.h"

namespace quantloupe {

/// Whether it is about a tensor that its message does not name.
bool omitsItsTensor(const Finding& finding);
/// The message, after the tensor's name if it omits that.
std::string namedMessage(const Finding& finding);

/// Whether a Counterpart::cause is neither rounding nor a change made on purpose.
bool isFault(FindingCode cause);

} // namespace quantloupe
