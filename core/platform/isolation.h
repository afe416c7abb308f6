#pragma once

// Runs a function in a child process, so that its crash or endless loop does not take this process along.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <system_error>

namespace quantloupe {

struct ChildLimits {
    std::uint64_t memoryBytes = 0;      ///< In addition to what the parent process has.
    std::chrono::milliseconds stepTime; ///< Processor time from one step to the next.
};

/// The work calls `step` whenever it makes progress, which restarts the limit on time.
using ChildWork = std::function<std::string(const std::function<void()>& step)>;

/// Returns what `work` returned. Returns nothing if the child crashed, threw or passed a limit, or if it
/// could not start. Only the last case sets `startError`.
std::optional<std::string> runIsolated(const ChildWork& work, const ChildLimits& limits,
                                       std::error_code& startError);

} // namespace quantloupe
