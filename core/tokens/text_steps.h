#pragma once

// The steps that come before the merges: normalizers rewrite a text, and pre-tokenizers cut it into words.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace quantloupe {

using Normalizer = std::function<std::string(std::string_view)>;

/// Leaves an empty text empty.
Normalizer prependingNormalizer(std::string prefix);
/// `part` is not empty.
Normalizer replacingNormalizer(std::string part, std::string replacement);

/// A part of a text. It is never empty.
struct TextPiece {
    std::string_view text;
    bool startsText = false;

    /// `part` lies within `text`.
    TextPiece piece(std::string_view part) const { return {part, startsText && part.data() == text.data()}; }
};

using PieceVisitor = std::function<void(TextPiece)>;
/// Visits the pieces that it makes of one piece. It may throw Regex::Failure.
using PreTokenizer = std::function<void(TextPiece, const PieceVisitor&)>;

/// What becomes of the matches of a pattern.
enum class SplitBehavior : std::uint8_t { Isolated, Removed, MergedWithPrevious, MergedWithNext, Contiguous };
enum class PrependScheme : std::uint8_t { Always, First, Never };

/// `pattern` is in Oniguruma's syntax, as in a tokenizer.json. Throws Regex::Failure if it is wrong, or if it
/// has anything that may mean something else to PCRE2.
PreTokenizer splittingAtPattern(std::string_view pattern, SplitBehavior behavior = SplitBehavior::Isolated,
                                bool isInverted = false);
/// `delimiter` is not empty.
PreTokenizer splittingAtText(std::string delimiter, SplitBehavior behavior, bool isInverted = false);
/// Writes `mark` for each space, and puts one before a piece that does not start with it.
PreTokenizer markingSpaces(std::string mark, PrependScheme scheme);
/// Spells each piece's bytes as printable characters.
PreTokenizer spellingBytes();

} // namespace quantloupe
