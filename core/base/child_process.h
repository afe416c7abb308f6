#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace quantloupe {

struct ChildLimits {
    std::uint64_t memoryBytes = 0;      ///< On top of what the process has.
    std::chrono::milliseconds stepTime; ///< Processor time from one step to the next.
};

/// `step` tells the limit on time that the work is getting on.
using ChildWork = std::function<std::string(const std::function<void()>& step)>;

/// Runs `work` in a fork of this process, for a library that bad input can crash or hang. An Error that
/// it throws is thrown here, as an input error. Gives nothing if the child died or passed a limit.
/// The child has no other threads, so `work` must need no lock that one of them may hold.
std::optional<std::string> runInChild(const ChildWork& work, const ChildLimits& limits);

} // namespace quantloupe
