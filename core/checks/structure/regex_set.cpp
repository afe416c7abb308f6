#include "core/checks/structure/regex_set.h"

#include "core/base/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <utility>

namespace quantloupe {

/// Thompson's construction. Syntax that it does not read throws std::invalid_argument.
class RegexSet::Parser {
public:
    Parser(std::string_view pattern, std::vector<Node>& nodes) : m_rest(pattern), m_nodes(nodes) {}

    /// Returns the entry.
    int parse(int id)
    {
        const Fragment whole = alternatives(0);
        require(m_rest.empty());
        return joined(whole, single({Op::Accept, -1, id, {}})).first;
    }

private:
    using Characters = std::bitset<256>;

    /// The `out` of its last node is still free.
    struct Fragment {
        int first;
        int last;
    };

    static constexpr int deepestGroup = 32;
    static constexpr std::size_t mostNodes = 1'000'000;

    static void require(bool condition)
    {
        if (!condition)
            throw std::invalid_argument("regex");
    }

    bool skip(std::string_view text)
    {
        const bool isNext = m_rest.starts_with(text);
        m_rest.remove_prefix(isNext ? text.size() : 0);
        return isNext;
    }

    unsigned char take()
    {
        require(!m_rest.empty());
        const char character = m_rest.front();
        m_rest.remove_prefix(1);
        return character;
    }

    Fragment single(const Node& node = {})
    {
        require(m_nodes.size() < mostNodes);
        m_nodes.push_back(node);
        const int index = static_cast<int>(m_nodes.size()) - 1;
        return {index, index};
    }

    Fragment joined(Fragment left, Fragment right)
    {
        m_nodes[left.last].out = right.first;
        return {left.first, right.last};
    }

    Fragment either(Fragment left, Fragment right)
    {
        const Fragment end = single();
        return {single({Op::Fork, joined(left, end).first, joined(right, end).first, {}}).first, end.last};
    }

    Fragment atLeastOnce(Fragment body) { return joined(body, single({Op::Fork, -1, body.first, {}})); }

    Fragment alternatives(int depth)
    {
        require(depth < deepestGroup);
        Fragment all = sequence(depth);
        while (skip("|"))
            all = either(all, sequence(depth));
        return all;
    }

    Fragment sequence(int depth)
    {
        Fragment all = single();
        while (!m_rest.empty() && m_rest.front() != '|' && m_rest.front() != ')')
            all = joined(all, repetition(depth));
        return all;
    }

    std::optional<int> number()
    {
        std::uint8_t value = 0;
        const auto [end, error] = std::from_chars(m_rest.begin(), m_rest.end(), value);
        require(error != std::errc::result_out_of_range);
        m_rest.remove_prefix(end - m_rest.begin());
        return error == std::errc() ? std::optional<int>(value) : std::nullopt;
    }

    Fragment repetition(int depth)
    {
        const std::string_view text = m_rest;
        Fragment body = atom(depth);
        if (skip("*")) {
            body = either(atLeastOnce(body), single());
        } else if (skip("+")) {
            body = atLeastOnce(body);
        } else if (skip("?")) {
            body = either(body, single());
        } else if (skip("{")) {
            const int least = number().value_or(0);
            const std::optional<int> most = skip(",") ? number() : least;
            require(skip("}") && most.value_or(least) >= least);
            body = single();
            for (int count = 0; count < most.value_or(least + 1); ++count) {
                Fragment copy = Parser(text, m_nodes).atom(depth);
                if (count >= least)
                    copy = either(most ? copy : atLeastOnce(copy), single());
                body = joined(body, copy);
            }
        } else {
            return body;
        }
        skip("?"); // Laziness changes where a match ends, not whether there is one.
        return body;
    }

    Fragment atom(int depth)
    {
        if (skip("(?:") || skip("(")) {
            const Fragment group = alternatives(depth + 1);
            require(skip(")"));
            return group;
        }
        if (skip("^"))
            return single({Op::AtStart, -1, -1, {}});
        if (skip("$"))
            return single({Op::AtEnd, -1, -1, {}});
        require(!contains("*+?{", m_rest.substr(0, 1)));
        const Characters set = skip(".") ? ~Characters() : skip("[") ? bracketed() : member();
        return single({Op::Character, -1, -1, set});
    }

    static Characters between(unsigned char first, unsigned char last)
    {
        require(first <= last);
        return ~Characters() >> (255 - last + first) << first;
    }

    Characters member()
    {
        const bool isEscaped = skip("\\");
        const unsigned char character = take();
        if (!isEscaped || std::isalnum(character) == 0)
            return between(character, character);
        const Characters digits = between('0', '9');
        const Characters word = digits | between('a', 'z') | between('A', 'Z') | between('_', '_');
        const int kind = std::tolower(character);
        require(kind == 'd' || kind == 'w');
        const Characters set = kind == 'd' ? digits : word;
        return kind == character ? set : ~set;
    }

    Characters bracketed()
    {
        const bool isNegated = skip("^");
        Characters set;
        while (set.none() || !skip("]")) {
            if (m_rest.size() > 2 && m_rest[0] != '\\' && m_rest[1] == '-' && m_rest[2] != ']') {
                require(m_rest[2] != '\\');
                set |= between(m_rest[0], m_rest[2]);
                m_rest.remove_prefix(3);
            } else {
                set |= member();
            }
        }
        return isNegated ? ~set : set;
    }

    std::string_view m_rest;
    std::vector<Node>& m_nodes;
};

bool RegexSet::add(std::string_view pattern, int id)
{
    constexpr std::size_t longestPattern = 1 << 16;
    if (pattern.size() > longestPattern || gaveUp())
        return false;
    const std::size_t before = m_nodes.size();
    try {
        m_entries.push_back(Parser(pattern, m_nodes).parse(id));
        return true;
    } catch (const std::invalid_argument&) {
        m_work += static_cast<std::int64_t>(m_nodes.size() - before);
        m_nodes.resize(before);
        return false;
    }
}

std::vector<int> RegexSet::closure(std::vector<int> pending, bool atStart, bool atEnd)
{
    m_visited.resize(m_nodes.size());
    ++m_visit;
    std::vector<int> reached;
    while (!pending.empty()) {
        const int index = pending.back();
        pending.pop_back();
        if (index < 0 || std::exchange(m_visited[index], m_visit) == m_visit)
            continue;
        ++m_work;
        const Node& node = m_nodes[index];
        if (node.op == Op::Fork)
            pending.insert(pending.end(), {node.out, node.other});
        else if ((node.op == Op::AtStart && atStart) || (node.op == Op::AtEnd && atEnd))
            pending.push_back(node.out);
        else if (node.op != Op::AtStart)
            reached.push_back(index);
    }
    return reached;
}

RegexSet::Cursor RegexSet::stateOf(std::vector<int> nodes)
{
    constexpr std::int64_t workOfState = 200; // So that the limit on work bounds memory too.
    std::ranges::sort(nodes);
    const auto [entry, isNew] =
        m_stateOfNodes.emplace(std::move(nodes), static_cast<Cursor>(m_states.size()));
    if (isNew) {
        m_states.push_back({&entry->first, {}, {}});
        m_work += workOfState + std::ssize(entry->first);
    }
    return entry->second;
}

RegexSet::Cursor RegexSet::start()
{
    return m_states.empty() ? stateOf(closure(m_entries, true, false)) : 0;
}

RegexSet::Cursor RegexSet::next(Cursor cursor, char character)
{
    for (const auto& [known, target] : m_states[cursor].next) {
        if (known == character)
            return target;
    }
    if (gaveUp())
        return cursor;
    std::vector<int> moved;
    m_work += std::ssize(*m_states[cursor].nodes) / 4;
    for (const int index : *m_states[cursor].nodes) {
        if (m_nodes[index].characters[static_cast<unsigned char>(character)])
            moved.push_back(m_nodes[index].out);
    }
    const Cursor target = stateOf(closure(std::move(moved), false, false));
    m_states[cursor].next.emplace_back(character, target);
    return target;
}

std::span<const int> RegexSet::matches(Cursor cursor)
{
    if (gaveUp())
        return {};
    State& state = m_states[cursor];
    if (!std::exchange(state.knowsAccepted, true)) {
        for (const int index : closure(*state.nodes, false, true)) {
            if (m_nodes[index].op == Op::Accept)
                state.accepted.push_back(m_nodes[index].other);
        }
    }
    return state.accepted;
}

} // namespace quantloupe
