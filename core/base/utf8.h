#pragma once

// Reads text from files and command lines, which may not be valid UTF-8, one character at a time.

#include <cstdint>
#include <string>
#include <string_view>

namespace quantloupe {

/// One character of UTF-8, or one byte that is not part of any.
struct Utf8Character {
    static constexpr std::int32_t invalid = -1;

    std::string_view bytes;
    std::int32_t codePoint = invalid;

    bool isValid() const { return codePoint != invalid; }
    /// Whether a terminal or viewer obeys it: a control code, a line break, or a change of direction.
    bool isControl() const;
    /// Whether it is valid, is no control, and has a meaning in Unicode.
    bool isPrintable() const;
    /// The columns that a printable character takes in a terminal.
    int columns() const;
};

/// `text` is not empty.
Utf8Character firstCharacter(std::string_view text);

/// The longest start of `text` that has at most `bytes` bytes and splits no character.
std::string_view startWithinBytes(std::string_view text, std::size_t bytes);

/// Spells out each byte, as in "\x1b".
std::string hexEscapes(std::string_view bytes);

} // namespace quantloupe
