#pragma once

#include "core/platform/windows/win32.h"

#include <array>
#include <span>

namespace quantloupe::win32 {

/// A running program, which is ended if this process dies or drops it.
struct ChildProcess {
    Handle job;
    Handle process;

    /// Waits for its end.
    DWORD exitStatus() const;
};

/// The child gets these as its standard input, output and error, and no other handle. Any may be null.
using StandardHandles = std::array<HANDLE, 3>;

/// A child with a limit of `memoryBytes` is a helper. It gets no console, so none flashes up, and Ctrl+C does
/// not reach it. Other children have 0.
ChildProcess startProcess(const fs::path& program, std::span<const std::string> arguments,
                          const StandardHandles& handles, std::uint64_t memoryBytes, std::error_code& error);

/// The only argument of a process that runIsolated() has started.
inline constexpr std::string_view isolatedChildMark = "--isolated-child";
[[noreturn]] void serveAsIsolatedChild();

} // namespace quantloupe::win32
