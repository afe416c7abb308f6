#include "core/base/shell_word.h"

#include "core/base/regex.h"
#include "core/base/utf8.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

struct CodePointRange {
    std::int32_t first;
    std::int32_t last;
};

/// Characters that are no controls, but that a reader of a command cannot see.
constexpr auto invisibleRanges = std::to_array<CodePointRange>({
    {0x00AD, 0x00AD},   // The soft hyphen.
    {0x061C, 0x061C},   // The Arabic letter mark.
    {0x200B, 0x200F},   // Spaces and joiners of no width, and marks of direction.
    {0x2060, 0x206F},   // The word joiner and invisible operators.
    {0xFEFF, 0xFEFF},   // The byte order mark.
    {0xE0000, 0xE0FFF}, // Tags and variation selectors.
});

/// The length of the character that `text` starts with. It is 0 if that is invalid, a control or invisible.
std::size_t visibleCharacterBytes(std::string_view text)
{
    const Utf8Character character = firstCharacter(text);
    const bool isInvisible = std::ranges::any_of(invisibleRanges, [&](CodePointRange range) {
        return character.codePoint >= range.first && character.codePoint <= range.last;
    });
    return character.isValid() && !character.isControl() && !isInvisible ? character.bytes.size() : 0;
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

/// PowerShell takes typographic quotation marks for plain ones.
bool isTypographicQuote(std::string_view text)
{
    const std::int32_t codePoint = firstCharacter(text).codePoint;
    return codePoint >= 0x2018 && codePoint <= 0x201E;
}

/// Double quotes serve both PowerShell and cmd, unless one of them would expand something within them. Single
/// quotes then serve PowerShell. cmd ignores those, so its own special characters are left out.
std::string windowsWord(std::string_view word)
{
    constexpr std::string_view harmless =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:/\\+=-";
    // PowerShell splits a word such as -o.x at its dot.
    const bool isSplit = word.starts_with('-') && !word.starts_with("--") && word.size() > 2;
    if (!word.empty() && !isSplit && word.find_first_not_of(harmless) == std::string_view::npos)
        return std::string(word);
    const bool expands = word.find_first_of("$`%") != std::string_view::npos;
    const std::string_view unsafe = expands ? "\"&|<>^" : "\"";
    std::string text;
    while (!word.empty()) {
        const std::size_t bytes = visibleCharacterBytes(word);
        const bool isSafe =
            bytes > 0 && unsafe.find(word.front()) == std::string_view::npos && !isTypographicQuote(word);
        text += isSafe ? word.substr(0, bytes) : "?";
        if (expands && word.front() == '\'')
            text += '\'';
        word.remove_prefix(std::max<std::size_t>(bytes, 1));
    }
    // A backslash before the closing quote would escape it.
    if (text.ends_with('\\'))
        text.back() = '/';
    return fmt::format("{0}{1}{0}", expands ? '\'' : '"', text);
}

std::string posixWord(std::string_view word)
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

} // namespace

std::string shellWord(std::string_view word, ShellKind shell)
{
    return shell == ShellKind::Windows ? windowsWord(word) : posixWord(word);
}

bool runsOnlyQuantloupe(std::string_view line, ShellKind shell)
{
    for (std::string_view rest = line; !rest.empty(); rest.remove_prefix(visibleCharacterBytes(rest))) {
        if (visibleCharacterBytes(rest) == 0 || (shell == ShellKind::Windows && isTypographicQuote(rest)))
            return false;
    }
    // The ways in which shellWord() writes a word. The last of each is what the other kind of shell gives.
    constexpr std::string_view posixWords =
        R"re([\w.,:/+@=-]++ | \\['\\] | '(?: [^'\\]++ | \\[^'\\] )*+' | \$'(?: \\[0-7]{3} )++' | "[^"$`!\\]*+")re";
    constexpr std::string_view windowsWords = R"re([\w.,:/\\+@=-]++ | "[^"$`%]*+(?<!\\)" | '[^'"&|<>^]*+')re";
    Regex ours(fmt::format(R"((?x) (?<command> quantloupe (?: [ ] (?: {} )++ )++ )
                                   (?: ;[ ] (?&command) )*+ (?: [ ]\#[\w ,]*+ )?)",
                           shell == ShellKind::Windows ? windowsWords : posixWords));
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
