#pragma once

// Finds and starts other programs. They get the user's environment, without the paths that the tarball's
// launcher adds to it.

#include "core/platform/file_system.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// With ".exe" where programs have that.
std::string programFileName(std::string_view name);

/// Skips the relative entries of the PATH, because the working folder may be a model that someone else made.
std::optional<fs::path> findProgramOnPath(std::string_view name);

/// Runs a program to its end, and returns whether it succeeded. Its standard output goes to standard error,
/// because ours may be a JSON document. Throws an output Error if it cannot start.
bool runProgramToEnd(const fs::path& program, std::vector<std::string> arguments);

/// Replaces this process with the program. Throws an input Error if it cannot start.
[[noreturn]] void becomeProgram(const fs::path& program, std::vector<std::string> arguments);

} // namespace quantloupe
