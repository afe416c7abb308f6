#include "app/cli/wording.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe::cli {

std::string decimalText(std::optional<double> number, int decimals)
{
    return number ? fmt::format("{:.{}f}", *number, decimals) : std::string(noNumber);
}

std::string durationText(double seconds)
{
    if (seconds < 10)
        return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 2 : 1);
    const long long whole = std::llround(seconds);
    if (whole < 60)
        return fmt::format("{} s", whole);
    if (whole < 3600)
        return fmt::format("{} min {} s", whole / 60, whole % 60);
    return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string joined(std::span<const std::string> words, std::string_view separator)
{
    std::string text;
    for (const std::string& word : words)
        text.append(&word == words.data() ? "" : separator).append(word);
    return text;
}

} // namespace quantloupe::cli
