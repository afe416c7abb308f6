#pragma once

#include "core/engine/checkpoint.h"
#include "core/engine/execution.h"

namespace quantloupe {

/// Reads both copies of each name that two shards hold. Those whose types or shapes differ are left to the
/// rule that reads headers.
void compareTwinBytes(const Checkpoint& checkpoint, const TensorFilter& filter, const Execution& execution,
                      std::vector<Finding>& findings);

} // namespace quantloupe
