#include "core/tokens/characters.h"

#include "core/base/assertion.h"
#include "core/base/utf8.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <vector>

namespace quantloupe {
namespace {

/// Printable bytes of Latin-1 stand for themselves. The others take the characters from U+0100 on, in order.
constexpr std::array<std::int32_t, 256> characterOfByte = [] {
    std::array<std::int32_t, 256> characters{};
    std::int32_t spare = 0x100;
    for (std::int32_t byte = 0; byte < 256; ++byte) {
        const bool isPrintable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        characters[byte] = isPrintable ? byte : spare++;
    }
    return characters;
}();

void appendCodePoint(std::string& text, std::int32_t codePoint)
{
    std::array<utf8proc_uint8_t, 4> bytes{};
    text.append(reinterpret_cast<const char*>(bytes.data()), utf8proc_encode_char(codePoint, bytes.data()));
}

int combiningClassOf(std::int32_t codePoint)
{
    return utf8proc_get_property(codePoint)->combining_class;
}

/// Appends decomposed characters in their composed form, and clears them.
void appendComposed(std::string& text, std::vector<std::int32_t>& characters)
{
    // utf8proc would order the marks too, but in quadratic time.
    for (auto marks = characters.begin(); marks != characters.end();) {
        marks = std::find_if(marks, characters.end(), combiningClassOf);
        const auto end = std::find_if_not(marks, characters.end(), combiningClassOf);
        std::ranges::stable_sort(marks, end, {}, combiningClassOf);
        marks = end;
    }
    const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    characters.resize(utf8proc_normalize_utf32(characters.data(), std::ssize(characters), options));
    for (const std::int32_t character : characters)
        appendCodePoint(text, character);
    characters.clear();
}

} // namespace

std::string spelledAsBytes(std::string_view text)
{
    std::string spelling;
    for (const char byte : text)
        appendCodePoint(spelling, characterOfByte[static_cast<unsigned char>(byte)]);
    return spelling;
}

std::optional<std::string> bytesOfSpelling(std::string_view spelling)
{
    std::string bytes;
    while (!spelling.empty()) {
        const Utf8Character character = firstCharacter(spelling);
        const auto byte = std::ranges::find(characterOfByte, character.codePoint) - characterOfByte.begin();
        if (byte == std::ssize(characterOfByte))
            return std::nullopt;
        bytes += static_cast<char>(byte);
        spelling.remove_prefix(character.bytes.size());
    }
    return bytes;
}

std::string byteToken(unsigned char byte)
{
    return fmt::format("<0x{:02X}>", byte);
}

std::optional<char> byteOfToken(std::string_view token)
{
    unsigned char byte = 0;
    if (token.size() == 6)
        std::from_chars(&token[3], &token[5], byte, 16);
    return token == byteToken(byte) ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

std::string withAllReplaced(std::string_view text, std::string_view part, std::string_view replacement)
{
    QUANTLOUPE_ASSERT(!part.empty());
    std::string result;
    for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part)) {
        result.append(text.substr(0, at)).append(replacement);
        text.remove_prefix(at + part.size());
    }
    return result.append(text);
}

std::string composedText(std::string_view text)
{
    // This Korean vowel joins nothing, but utf8proc 2.8 drops it after a syllable.
    constexpr std::int32_t loneVowel = 0x11A7;
    std::string result;
    std::vector<std::int32_t> pending;
    while (!text.empty()) {
        const Utf8Character character = firstCharacter(text);
        text.remove_prefix(character.bytes.size());
        // ASCII never joins what comes before it.
        if (character.codePoint < 0x80 || character.codePoint == loneVowel)
            appendComposed(result, pending);
        if (!character.isValid()) {
            result += character.bytes;
            continue;
        }
        std::array<std::int32_t, 4> parts{}; // No canonical decomposition is longer.
        const auto count = utf8proc_decompose_char(character.codePoint, parts.data(), std::ssize(parts),
                                                   UTF8PROC_DECOMPOSE, nullptr);
        pending.insert(pending.end(), parts.begin(), parts.begin() + std::min(count, std::ssize(parts)));
    }
    appendComposed(result, pending);
    return result;
}

std::string repairedUtf8(std::string_view text)
{
    std::string result;
    while (!text.empty()) {
        const Utf8Character character = firstCharacter(text);
        result += character.isValid() ? character.bytes : "\xEF\xBF\xBD";
        text.remove_prefix(character.bytes.size());
    }
    return result;
}

bool isUnicodeSpace(std::int32_t codePoint)
{
    const utf8proc_category_t category = utf8proc_category(codePoint);
    return (codePoint >= '\t' && codePoint <= '\r') || codePoint == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool isWordCharacter(std::int32_t codePoint)
{
    const utf8proc_category_t category = utf8proc_category(codePoint);
    const bool isJoiner = codePoint == 0x200C || codePoint == 0x200D;
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || isJoiner;
}

} // namespace quantloupe
