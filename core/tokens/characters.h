#pragma once

// What tokenizers do to characters.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace quantloupe {

/// U+2581, which SentencePiece writes for a space.
inline constexpr std::string_view spaceMark = "\xE2\x96\x81";

/// Byte-level BPE spells each byte as one printable character, such as U+0120 for a space.
std::string spelledAsBytes(std::string_view text);
/// The reverse. Nothing if the spelling has any other character.
std::optional<std::string> bytesOfSpelling(std::string_view spelling);

/// "<0x0A>", the token that stands for a byte where a character has no token.
std::string byteToken(unsigned char byte);
std::optional<char> byteOfToken(std::string_view token);

/// `part` is not empty.
std::string withAllReplaced(std::string_view text, std::string_view part, std::string_view replacement);
/// Unicode's normalization form C.
std::string composedText(std::string_view text);
/// Each byte that is not UTF-8 becomes U+FFFD.
std::string repairedUtf8(std::string_view text);

/// Unicode's White_Space.
bool isUnicodeSpace(std::int32_t codePoint);
/// Letters, marks, digits and connectors such as `_`.
bool isWordCharacter(std::int32_t codePoint);

} // namespace quantloupe
