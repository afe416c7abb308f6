#pragma once

#include <optional>
#include <string>

namespace quantloupe {

/// Nothing if the variable is not set. A variable that is set may be empty.
std::optional<std::string> environmentVariable(const char* name);
/// Nothing if the environment does not name one.
std::optional<std::string> homeFolder();

} // namespace quantloupe
