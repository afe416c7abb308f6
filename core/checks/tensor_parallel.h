#pragma once

#include "core/engine/checkpoint.h"

namespace quantloupe {

/// As CheckResult::tensorParallelSizes, from headers alone.
std::optional<std::vector<int>> tensorParallelSizes(const Checkpoint& checkpoint);

} // namespace quantloupe
