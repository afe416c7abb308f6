#include "core/tokens/text_steps.h"

#include "core/base/assertion.h"
#include "core/base/regex.h"
#include "core/base/text.h"
#include "core/tokens/characters.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// One item at the start of a pattern that means the same to Oniguruma and to PCRE2. Anchors, scripts, `\w`,
/// `\h`, nested classes and `{1,3}+` are among what is left out.
constexpr std::string_view sharedEscape =
    R"(\\[pP]\{[CLMNPSZ][a-z]?\}|\\x\{\w+\}|\\[dDsrntf]|\\[ -/:-@[-`{-~])";
constexpr std::string_view sharedOutsideClass =
    R"(\\S|\[\^?+(?!\])|\(\?(?:i?:|<?[=!]|>)|\((?![?*])|\{\d+(?:,\d*)?\}(?![+?])|[^\\[({^$])";
constexpr std::string_view sharedInsideClass = R"(&(?!&)|[^\\[&])";

/// Writes out `\s`, which to PCRE2 alone includes U+180E.
std::string pcrePatternOf(std::string_view pattern)
{
    constexpr std::size_t longestPattern = 16384;
    constexpr std::size_t longestItem = 32;
    constexpr std::string_view spaces = R"(\p{Z}\t-\r\x{85})";
    if (pattern.size() > longestPattern)
        throw Regex::Failure(fmt::format("it is past the limit of {}", countText(longestPattern, "byte")));
    // Each keeps the item alone.
    Regex outside(fmt::format("(?s)^({}|{}).*", sharedEscape, sharedOutsideClass));
    Regex inside(fmt::format("(?s)^({}|{}).*", sharedEscape, sharedInsideClass));
    std::string result;
    for (bool isInClass = false; !pattern.empty();) {
        Regex& shared = isInClass ? inside : outside;
        const std::string_view start = pattern.substr(0, longestItem);
        if (!shared.matchesStartOf(start))
            throw Regex::Failure(fmt::format("its syntax at \"{}\" is not supported", excerpt(pattern)));
        const std::string item = shared.replaced(start, "$1");
        pattern.remove_prefix(item.size());
        if (item == R"(\s)" && isInClass)
            result += spaces;
        else if (item == R"(\s)" || item == R"(\S)")
            result += fmt::format("[{}{}]", item == R"(\S)" ? "^" : "", spaces);
        else
            result += item;
        isInClass = isInClass ? item != "]" : item.starts_with('[');
    }
    return result;
}

/// Makes pieces of the matches in a text, and of the gaps between them.
class PieceCutter {
public:
    PieceCutter(TextPiece whole, SplitBehavior behavior, bool isInverted, const PieceVisitor& visit)
        : m_whole(whole), m_behavior(behavior), m_isInverted(isInverted), m_visit(visit)
    {
    }

    void addMatch(std::string_view match)
    {
        const std::size_t start = match.data() - m_whole.text.data();
        extendTo(start, m_isInverted);
        extendTo(start + match.size(), !m_isInverted);
    }

    void finish()
    {
        extendTo(m_whole.text.size(), m_isInverted);
        cut();
    }

private:
    bool joins(bool isDelimiter) const
    {
        switch (m_behavior) {
        case SplitBehavior::MergedWithPrevious:
            return isDelimiter && !m_endsInDelimiter;
        case SplitBehavior::MergedWithNext:
            return m_endsInDelimiter && !isDelimiter;
        case SplitBehavior::Contiguous:
            return isDelimiter == m_endsInDelimiter;
        default:
            return false;
        }
    }

    void extendTo(std::size_t end, bool isDelimiter)
    {
        if (end == m_end)
            return;
        if (!joins(isDelimiter))
            cut();
        m_end = end;
        m_endsInDelimiter = isDelimiter;
    }

    void cut()
    {
        if (m_start < m_end && !(m_behavior == SplitBehavior::Removed && m_endsInDelimiter))
            m_visit(m_whole.piece(m_whole.text.substr(m_start, m_end - m_start)));
        m_start = m_end;
    }

    TextPiece m_whole;
    SplitBehavior m_behavior;
    bool m_isInverted;
    const PieceVisitor& m_visit;
    std::size_t m_start = 0;
    std::size_t m_end = 0;
    bool m_endsInDelimiter = false;
};

} // namespace

Normalizer prependingNormalizer(std::string prefix)
{
    return [prefix = std::move(prefix)](std::string_view text) {
        return text.empty() ? std::string() : std::string(prefix).append(text);
    };
}

Normalizer replacingNormalizer(std::string part, std::string replacement)
{
    return [part = std::move(part), replacement = std::move(replacement)](std::string_view text) {
        return withAllReplaced(text, part, replacement);
    };
}

PreTokenizer splittingAtPattern(std::string_view pattern, SplitBehavior behavior, bool isInverted)
{
    return [regex = UnicodeRegex(pcrePatternOf(pattern)), behavior, isInverted](TextPiece piece,
                                                                                const PieceVisitor& visit) {
        PieceCutter cutter(piece, behavior, isInverted, visit);
        regex.forEachMatch(piece.text, [&](std::string_view match) { cutter.addMatch(match); });
        cutter.finish();
    };
}

PreTokenizer splittingAtText(std::string delimiter, SplitBehavior behavior, bool isInverted)
{
    QUANTLOUPE_ASSERT(!delimiter.empty());
    return
        [delimiter = std::move(delimiter), behavior, isInverted](TextPiece piece, const PieceVisitor& visit) {
            PieceCutter cutter(piece, behavior, isInverted, visit);
            for (std::size_t at = piece.text.find(delimiter); at != std::string_view::npos;
                 at = piece.text.find(delimiter, at + delimiter.size()))
                cutter.addMatch(piece.text.substr(at, delimiter.size()));
            cutter.finish();
        };
}

PreTokenizer markingSpaces(std::string mark, PrependScheme scheme)
{
    return [mark = std::move(mark), scheme](TextPiece piece, const PieceVisitor& visit) {
        std::string marked = withAllReplaced(piece.text, " ", mark);
        const bool prepends =
            scheme == PrependScheme::Always || (scheme == PrependScheme::First && piece.startsText);
        if (prepends && !marked.starts_with(mark))
            marked.insert(0, mark);
        visit({marked, piece.startsText});
    };
}

PreTokenizer spellingBytes()
{
    return [](TextPiece piece, const PieceVisitor& visit) {
        const std::string spelling = spelledAsBytes(piece.text);
        visit({spelling, piece.startsText});
    };
}

} // namespace quantloupe
