#include "core/base/shell_word.h"

#include "core/base/regex.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace quantloupe {
namespace {

/// The length of the character that `text` starts with. It is 0 for bad UTF-8, for a control character, and
/// for an invisible one such as a mark of direction.
std::size_t visibleCharacterBytes(std::string_view text)
{
    const auto first = static_cast<unsigned char>(text.front());
    if (first < 0x80)
        return first >= ' ' && first != 0x7F ? 1 : 0;
    thread_local Regex visible(R"((?x)
        (?! \xC2[\x80-\x9F\xAD] | \xD8\x9C        # controls, the soft hyphen, the Arabic letter mark
          | \xE2\x80[\x8B-\x8F\xA8-\xAE]          # U+200B to U+200F, U+2028 to U+202E
          | \xE2\x81[\xA0-\xAF]                   # U+2060 to U+206F
          | \xEF\xBB\xBF | \xF3\xA0 )             # the byte order mark, tags
        (?: [\xC2-\xDF]                           # what RFC 3629 allows before a character's last byte
          | \xE0[\xA0-\xBF] | \xED[\x80-\x9F] | [\xE1-\xEC\xEE\xEF][\x80-\xBF]
          | (?: \xF0[\x90-\xBF] | [\xF1-\xF3][\x80-\xBF] | \xF4[\x80-\x8F] ) [\x80-\xBF] )
        [\x80-\xBF])");
    return visible.matchesStartOf(text) ? std::countl_one(first) : 0;
}

/// Whether the start of `text` must stand outside single quotes. Inside them, fish takes \' and \\ for
/// escapes, so a backslash may stay there only before an ordinary character.
bool needsBackslash(std::string_view text)
{
    if (text.front() != '\\')
        return text.front() == '\'';
    const std::string_view next = text.substr(1);
    return next.empty() || next.front() == '\\' || next.front() == '\'' || visibleCharacterBytes(next) == 0;
}

} // namespace

std::string shellWord(std::string_view word)
{
    constexpr std::string_view harmless =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.,:/+@=-";
    if (word.empty())
        return "''";
    // zsh expands a leading =.
    if (word.front() != '=' && word.find_first_not_of(harmless) == std::string_view::npos)
        return std::string(word);

    std::string quoted;
    std::string_view openQuote;
    const auto quoteWith = [&](std::string_view quote) {
        if (quote != openQuote)
            quoted.append(openQuote.empty() ? "" : "'").append(quote);
        openQuote = quote;
    };
    while (!word.empty()) {
        const std::size_t bytes = visibleCharacterBytes(word);
        if (bytes == 0) {
            quoteWith("$'");
            quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(word.front()));
        } else if (needsBackslash(word)) {
            quoteWith("");
            quoted += {'\\', word.front()};
        } else {
            quoteWith("'");
            quoted += word.substr(0, bytes);
        }
        word.remove_prefix(std::max<std::size_t>(bytes, 1));
    }
    quoteWith("");
    return quoted;
}

bool runsOnlyQuantloupe(std::string_view line)
{
    for (std::string_view rest = line; !rest.empty(); rest.remove_prefix(visibleCharacterBytes(rest))) {
        if (visibleCharacterBytes(rest) == 0)
            return false;
    }
    Regex ours(R"((?x)
        (?<command> quantloupe (?: [ ] (?: [\w.,:/+@=-]++             # the four ways of shellWord()
                                         | \\['\\]
                                         | '(?: [^'\\]++ | \\[^'\\] )*+'
                                         | \$'(?: \\[0-7]{3} )++' )++ )++ )
        (?: ;[ ] (?&command) )*+
        (?: [ ]\#[\w ,]*+ )?)");
    try {
        return ours.matchesAllOf(line);
    } catch (const Regex::Failure&) {
        return false; // It is too long to examine.
    }
}

std::string pathOperand(const std::string& path)
{
    return path.starts_with('-') ? "./" + path : path;
}

} // namespace quantloupe
