#pragma once

#include "core/platform/isolation.h"

namespace quantloupe {

/// Runs `work` in a copy of this process, for a library that bad input can crash or hang. An Error that
/// `work` throws is thrown here, as an input error. Returns nothing if the child died or passed a limit.
/// The child has no other threads, so `work` must not need a lock that one of them may hold.
std::optional<std::string> runInChild(const ChildWork& work, const ChildLimits& limits);

} // namespace quantloupe
