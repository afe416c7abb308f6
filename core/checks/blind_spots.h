#pragma once

#include "core/checks/check.h"

namespace quantloupe {

/// CheckResult::notChecked for a check of `tensors`: first what is particular to it, then what no file shows.
std::vector<std::string> blindSpots(const Checkpoint& checkpoint, std::span<const Tensor* const> tensors,
                                    const CheckRequest& request);

} // namespace quantloupe
