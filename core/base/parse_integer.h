#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace quantloupe {

/// Nothing unless all of the text is a decimal number that fits the type.
template <typename Integer>
std::optional<Integer> parseInteger(std::string_view text)
{
    Integer number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

} // namespace quantloupe
