#pragma once

#include "core/platform/terminal.h"

#include <string>
#include <string_view>

namespace quantloupe {

/// Quotes a word so that a shell reads it back unchanged. A terminal obeys a pasted control character even
/// inside quotes, so those, invisible characters and bad UTF-8 are written in octal: $'\033'.
/// Windows' shells have no such notation, so a ? takes their place there.
std::string shellWord(std::string_view word, ShellKind shell = usersShell());
/// Whether a line from a file is safe to paste: it holds only quantloupe commands, quoted as by shellWord(),
/// and perhaps a comment.
bool runsOnlyQuantloupe(std::string_view line, ShellKind shell = usersShell());
/// A path that no command takes for an option.
std::string pathOperand(const std::string& path);

} // namespace quantloupe
