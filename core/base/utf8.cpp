#include "core/base/utf8.h"

#include "core/base/assertion.h"

#include <fmt/core.h>
#include <utf8proc.h>

namespace quantloupe {

bool Utf8Character::isControl() const
{
    const bool separatesOrReorders = (codePoint >= 0x2028 && codePoint <= 0x202E) || // Separators, overrides.
                                     (codePoint >= 0x2066 && codePoint <= 0x2069);   // Isolates.
    return separatesOrReorders || utf8proc_category(codePoint) == UTF8PROC_CATEGORY_CC;
}

bool Utf8Character::isPrintable() const
{
    return isValid() && !isControl() && utf8proc_category(codePoint) != UTF8PROC_CATEGORY_CN;
}

int Utf8Character::columns() const
{
    // Terminals differ from utf8proc in two cases. The vowel and the last consonant of a decomposed Korean
    // syllable join its first letter, and a spacing mark, such as a Hindi vowel sign, takes a column.
    const int kind = utf8proc_get_property(codePoint)->boundclass;
    if (kind == UTF8PROC_BOUNDCLASS_V || kind == UTF8PROC_BOUNDCLASS_T)
        return 0;
    return utf8proc_category(codePoint) == UTF8PROC_CATEGORY_MC ? 1 : utf8proc_charwidth(codePoint);
}

Utf8Character firstCharacter(std::string_view text)
{
    QUANTLOUPE_ASSERT(!text.empty());
    utf8proc_int32_t codePoint = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                     std::ssize(text), &codePoint);
    if (length < 0)
        return {text.substr(0, 1)};
    return {text.substr(0, length), codePoint};
}

std::string_view startWithinBytes(std::string_view text, std::size_t bytes)
{
    if (text.size() <= bytes)
        return text;
    for (std::size_t end = 0;;) {
        const std::size_t next = end + firstCharacter(text.substr(end)).bytes.size();
        if (next > bytes)
            return text.substr(0, end);
        end = next;
    }
}

std::string hexEscapes(std::string_view bytes)
{
    std::string text;
    for (const char byte : bytes)
        text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    return text;
}

} // namespace quantloupe
