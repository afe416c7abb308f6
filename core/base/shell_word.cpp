#include "core/base/shell_word.h"

namespace quantloupe {

std::string shellWord(std::string_view word)
{
    constexpr std::string_view harmless =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.,:/+@=-";
    // zsh expands a leading =.
    if (!word.empty() && word.front() != '=' && word.find_first_not_of(harmless) == std::string_view::npos)
        return std::string(word);
    std::string quoted = "'";
    for (const char character : word)
        quoted += character == '\'' ? R"('\'')" : std::string(1, character);
    return quoted + '\'';
}

std::string pathOperand(const std::string& path)
{
    return path.starts_with('-') ? "./" + path : path;
}

} // namespace quantloupe
