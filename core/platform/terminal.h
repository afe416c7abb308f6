#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string_view>
#include <system_error>
#include <tuple>

namespace quantloupe {

/// Whether it is a terminal that obeys escape sequences, as for colours.
bool isTerminal(std::FILE* stream);
/// Nothing if the stream is not a terminal, and 0 if the terminal does not know its width.
std::optional<int> terminalColumns(std::FILE* stream);

/// The text is whole characters of UTF-8. A pipe whose reader has gone gives std::errc::broken_pipe.
std::error_code writeToStream(std::FILE* stream, std::string_view text);
std::error_code flushStream(std::FILE* stream);

/// A failure is ignored, as there is nowhere left to report it.
inline void writeToStandardError(std::string_view text)
{
    std::ignore = writeToStream(stderr, text);
}

/// `Windows` stands for both PowerShell and cmd.
enum class ShellKind : std::uint8_t { Posix, Windows };
ShellKind usersShell();

} // namespace quantloupe
