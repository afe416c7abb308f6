#pragma once

#include <string>
#include <string_view>

namespace quantloupe {

/// As a POSIX shell needs it to read one word.
std::string shellWord(std::string_view word);
/// A path that no command takes for an option.
std::string pathOperand(const std::string& path);

} // namespace quantloupe
