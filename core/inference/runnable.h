#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// Why `evaluate` and `calibrate` cannot run the model, as a sentence; "" if they can. Reads only headers.
std::string whyNotRunnable(const Checkpoint& checkpoint);

} // namespace quantloupe
