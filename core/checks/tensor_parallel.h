#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// As CheckResult::tensorParallelSizes, from headers alone.
std::optional<std::vector<int>> tensorParallelSizes(const Checkpoint& checkpoint);

} // namespace quantloupe
