#pragma once

#include <cstdio>
#include <optional>

namespace quantloupe {

bool isTerminal(std::FILE* stream);
/// Nothing if the stream is not a terminal, and 0 if the terminal does not know its width.
std::optional<int> terminalColumns(std::FILE* stream);

} // namespace quantloupe
