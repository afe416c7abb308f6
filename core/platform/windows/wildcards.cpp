#include "core/platform/wildcards.h"

#include "core/platform/windows/win32.h"

#include <cwctype>
#include <optional>

namespace quantloupe {
namespace {

/// Takes one character off the pattern, or a backslash and the character that it makes ordinary.
wchar_t takeLiteral(std::wstring_view& pattern)
{
    if (pattern.size() > 1 && pattern.front() == L'\\')
        pattern.remove_prefix(1);
    const wchar_t literal = pattern.front();
    pattern.remove_prefix(1);
    return literal;
}

/// Takes one member off a set: a class such as [:digit:], a range or a character.
bool takeMember(std::wstring_view& set, wchar_t character)
{
    if (const std::size_t end = set.find(L":]", 2);
        set.starts_with(L"[:") && end != std::wstring_view::npos) {
        const std::wctype_t kind = std::wctype(win32::toUtf8(set.substr(2, end - 2)).c_str());
        set.remove_prefix(end + 2);
        return kind != 0 && std::iswctype(character, kind) != 0;
    }
    const wchar_t first = takeLiteral(set);
    if (set.size() < 2 || set[0] != L'-' || set[1] == L']')
        return character == first;
    set.remove_prefix(1);
    const wchar_t last = takeLiteral(set);
    return character >= first && character <= last;
}

/// Takes a whole [...] off the pattern. Nothing if it is never closed, which makes its [ ordinary.
std::optional<bool> takeSet(std::wstring_view& pattern, wchar_t character)
{
    std::wstring_view set = pattern.substr(1);
    const bool isNegated = set.starts_with(L'!') || set.starts_with(L'^');
    set.remove_prefix(isNegated ? 1 : 0);
    bool isMember = false;
    for (bool isFirst = true; !set.empty() && (isFirst || set.front() != L']'); isFirst = false)
        isMember = takeMember(set, character) || isMember;
    if (set.empty())
        return std::nullopt;
    pattern = set.substr(1);
    return isMember != isNegated;
}

/// Takes what stands for one character off the pattern, and that character off the text, if they match.
bool takeMatch(std::wstring_view& pattern, std::wstring_view& text)
{
    const wchar_t character = text.front();
    const std::size_t units = IS_HIGH_SURROGATE(character) && text.size() > 1 ? 2 : 1;
    std::optional<bool> matches = pattern.front() == L'[' ? takeSet(pattern, character) : std::nullopt;
    if (!matches && pattern.front() == L'?') {
        pattern.remove_prefix(1);
        matches = true;
    }
    text.remove_prefix(matches ? units : 1);
    return matches ? *matches : takeLiteral(pattern) == character;
}

} // namespace

bool matchesWildcards(const std::string& text, const std::string& pattern)
{
    const std::wstring wideText = win32::toUtf16(text);
    const std::wstring widePattern = win32::toUtf16(pattern);
    std::wstring_view rest = wideText;
    std::wstring_view wanted = widePattern;
    // After a mismatch, the last star takes one more character. Earlier stars never need to.
    std::optional<std::wstring_view> afterStar;
    std::wstring_view textAfterStar;
    while (!rest.empty()) {
        if (wanted.starts_with(L'*')) {
            wanted.remove_prefix(1);
            afterStar = wanted;
            textAfterStar = rest;
        } else if (wanted.empty() || !takeMatch(wanted, rest)) {
            if (!afterStar)
                return false;
            textAfterStar.remove_prefix(1);
            wanted = *afterStar;
            rest = textAfterStar;
        }
    }
    return wanted.find_first_not_of(L'*') == std::wstring_view::npos;
}

} // namespace quantloupe
