#pragma once

// Runs a function in a child process, so that its crash or endless loop does not take this process along.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <system_error>

namespace quantloupe {

struct ChildLimits {
    std::uint64_t memoryBytes = 0;      ///< In addition to what the parent process has.
    std::chrono::milliseconds stepTime; ///< Processor time from one step to the next.
};

/// The bytes that the child may read.
struct ChildInput {
    std::string name;
    std::uint64_t size = 0;
    /// What it throws reaches either the work or the caller of runIsolated().
    std::function<void(std::uint64_t offset, std::span<std::byte> out)> read;
};

/// The work calls `step` whenever it makes progress, which restarts the limit on time. It may rely on nothing
/// but its input, since on Windows the child is this program started anew.
using ChildWork = std::string (*)(const ChildInput& input, const std::function<void()>& step);

/// Returns what `work` returned. Returns nothing if the child crashed, threw or passed a limit, or if it
/// could not start. Only the last case sets `startError`.
std::optional<std::string> runIsolated(ChildWork work, const ChildInput& input, const ChildLimits& limits,
                                       std::error_code& startError);

} // namespace quantloupe
