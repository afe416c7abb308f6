#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

namespace quantloupe {

/// Many regular expressions in Python's syntax, matched together in one pass over a text. It builds a DFA as
/// it goes, where std::regex would backtrack and recurse without limit on patterns that a config supplies.
class RegexSet {
public:
    /// A pattern must match a whole text. False for bad syntax, look-around, back-references, flags, and past
    /// the limits on size. All patterns are added before the first match.
    bool add(std::string_view pattern, int id);

    /// A position in a text: start(), then next() for each character.
    using Cursor = int;
    Cursor start();
    Cursor next(Cursor cursor, char character);
    /// The ids of the patterns that match if the text ends here. Valid until the next call.
    std::span<const int> matches(Cursor cursor);

    /// The patterns took too much work, and nothing has matched since.
    bool gaveUp() const { return m_work > mostWork; }

private:
    class Parser;

    enum class Op : std::uint8_t { Character, Fork, AtStart, AtEnd, Accept };

    struct Node {
        Op op = Op::Fork;
        int out = -1;
        int other = -1; ///< A fork's second way, or the id to accept.
        std::bitset<256> characters;
    };

    struct State {
        const std::vector<int>* nodes = nullptr;
        std::vector<std::pair<char, Cursor>> next;
        std::vector<int> accepted;
        bool knowsAccepted = false;
    };

    static constexpr std::int64_t mostWork = 50'000'000;

    std::vector<int> closure(std::vector<int> pending, bool atStart, bool atEnd);
    Cursor stateOf(std::vector<int> nodes);

    std::vector<Node> m_nodes;
    std::vector<int> m_entries;
    std::vector<State> m_states;
    std::map<std::vector<int>, Cursor> m_stateOfNodes;
    std::vector<std::int64_t> m_visited;
    std::int64_t m_visit = 0;
    std::int64_t m_work = 0;
};

} // namespace quantloupe
