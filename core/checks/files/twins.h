#pragma once

#include "core/opening/checkpoint.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// Reports each name that two shards hold with different types or shapes.
void compareTwinHeaders(const Checkpoint& checkpoint, std::vector<Finding>& findings);
/// Reads both copies of the others.
void compareTwinBytes(const Checkpoint& checkpoint, const TensorFilter& filter, const Execution& execution,
                      std::vector<Finding>& findings);

} // namespace quantloupe
