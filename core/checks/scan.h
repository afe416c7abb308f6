#pragma once

#include "core/opening/checkpoint.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// Reads every value, code and scale of `tensors` once, and adds what each ValueRule finds. Data that
/// cannot be read and the holes of an unfinished download are findings too. Returns the bytes read.
std::uint64_t checkValues(const Checkpoint& checkpoint, std::span<const Tensor* const> tensors,
                          const Execution& execution, std::vector<Finding>& findings);

} // namespace quantloupe
