#include "core/base/text.h"

#include "core/base/utf8.h"
#include "core/platform/wildcards.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

bool isDigit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/// Removes the digits that `text` starts with, and returns them without leading zeros.
std::string_view takeNumber(std::string_view& text)
{
    const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, isDigit) - text.begin());
    std::string_view number = text.substr(0, length);
    text.remove_prefix(length);
    number.remove_prefix(std::min(number.find_first_not_of('0'), length));
    return number;
}

} // namespace

std::string lowercase(std::string_view text)
{
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z')
            letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

std::string_view trimmed(std::string_view text)
{
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view withoutByteOrderMark(std::string_view text)
{
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}

bool isAmong(std::string_view word, std::initializer_list<std::string_view> words)
{
    return std::ranges::find(words, word) != words.end();
}

std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find(separator, start), text.size());
        parts.push_back(text.substr(start, end - start));
        start = end + 1;
    }
    return parts;
}

std::string excerpt(std::string_view text)
{
    constexpr std::size_t longest = 200;
    return text.size() <= longest ? std::string(text) : std::string(startWithinBytes(text, longest)) + "...";
}

bool matchesGlob(const std::string& name, const std::string& glob)
{
    return name == glob || matchesWildcards(name, glob);
}

bool naturalLess(std::string_view left, std::string_view right)
{
    // Tensors' names share long beginnings. These are skipped, but for a number that they end in.
    auto shared = static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
    while (shared > 0 && isDigit(left[shared - 1]))
        --shared;
    std::string_view a = left.substr(shared);
    std::string_view b = right.substr(shared);
    while (!a.empty() && !b.empty()) {
        if (isDigit(a.front()) && isDigit(b.front())) {
            const std::string_view first = takeNumber(a);
            const std::string_view second = takeNumber(b);
            if (first != second)
                return first.size() != second.size() ? first.size() < second.size() : first < second;
        } else if (a.front() != b.front()) {
            return static_cast<unsigned char>(a.front()) < static_cast<unsigned char>(b.front());
        } else {
            a.remove_prefix(1);
            b.remove_prefix(1);
        }
    }
    return a.empty() && b.empty() ? left < right : a.empty();
}

std::string bytesText(std::uint64_t bytes)
{
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto size = static_cast<double>(bytes);
    std::size_t unit = 0;
    for (; size >= 1024; ++unit)
        size /= 1024;
    const int decimals = unit == 0 ? 0 : (size < 10 ? 1 : 0) + (size < 100 ? 1 : 0);
    return fmt::format("{:.{}f} {}", size, decimals, units.at(unit));
}

std::string countText(std::uint64_t count)
{
    std::string digits = std::to_string(count);
    for (std::size_t end = digits.size(); end > 3; end -= 3)
        digits.insert(end - 3, 1, ',');
    return digits;
}

std::string countText(std::uint64_t count, std::string_view noun)
{
    return fmt::format("{} {}{}", countText(count), noun, count == 1 ? "" : "s");
}

} // namespace quantloupe
