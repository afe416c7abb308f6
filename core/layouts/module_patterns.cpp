#include "core/layouts/module_patterns.h"

#include "core/base/text.h"

#include <algorithm>
#include <utility>

namespace quantloupe {

ModulePatterns::ModulePatterns(Convention convention, std::vector<std::string> entries)
    : m_isCompressed(convention == Convention::CompressedTensors),
      m_isModelOpt(convention == Convention::ModelOpt || convention == Convention::Quark),
      m_entries(std::move(entries))
{
    std::ranges::sort(m_entries);
    m_entries.erase(std::ranges::unique(m_entries).begin(), m_entries.end());
    m_used.resize(m_entries.size());
    for (int index = 0; index < std::ssize(m_entries); ++index) {
        const std::string& entry = m_entries[index];
        if (entry.starts_with("re:") ||
            (!m_isCompressed && entry.find_first_of("*?[(|\\^$+") != std::string::npos))
            addPattern(index);
        else
            addLiteral(entry, index);
    }
}

void ModulePatterns::addPattern(int entry)
{
    const std::string& text = m_entries[entry];
    Pattern& pattern = m_patterns.emplace_back(Pattern{entry});
    try {
        if (text.starts_with("re:"))
            pattern.regex.emplace(text.substr(3));
        else if (m_isModelOpt || text.starts_with('*'))
            pattern.lead = text.substr(0, text.find_first_of("*?[\\"));
        else
            pattern.regex.emplace(text);
    } catch (const Regex::Failure&) {
        abandon(pattern);
    }
}

void ModulePatterns::abandon(Pattern& pattern)
{
    pattern.isAbandoned = true;
    m_used[pattern.entry] = true;
    m_isUnderstood = false;
}

bool ModulePatterns::fits(Pattern& pattern, std::string_view module)
{
    const std::string& text = m_entries[pattern.entry];
    if (std::chrono::steady_clock::now() > m_deadline)
        abandon(pattern);
    if (pattern.isAbandoned)
        return false;
    if (!pattern.regex)
        return matchesGlob(std::string(module), text);
    try {
        return text.starts_with("re:") ? pattern.regex->matchesStartOf(module)
                                       : pattern.regex->matchesAllOf(module);
    } catch (const Regex::Failure&) {
        abandon(pattern);
        return false;
    }
}

int ModulePatterns::child(int node, char character) const
{
    int found = m_trie[node].firstChild;
    while (found != 0 && m_trie[found].character != character)
        found = m_trie[found].nextSibling;
    return found;
}

void ModulePatterns::addLiteral(std::string_view text, int entry)
{
    // No module has such a name, and the limit keeps matching linear.
    constexpr std::size_t longestName = 256;
    if (text.size() > longestName)
        return;
    int node = 0;
    for (const char character : text) {
        if (child(node, character) == 0) {
            const int sibling = std::exchange(m_trie[node].firstChild, static_cast<int>(m_trie.size()));
            m_trie.push_back({.character = character, .nextSibling = sibling});
        }
        node = child(node, character);
    }
    m_trie[node].entry = entry;
}

ModulePatterns::Match ModulePatterns::literalMatch(std::string_view module, std::size_t begin,
                                                   std::size_t end) const
{
    const bool isWhole = begin == 0 && end == module.size();
    if (isWhole || m_isCompressed)
        return isWhole ? Match::AsDocumented : Match::None;
    const bool isParent = begin == 0 && module[end] == '.';
    const bool isSuffix = end == module.size() && module[begin - 1] == '.';
    // transformers 4 and vLLM look for substrings.
    return !m_isModelOpt && (isParent || isSuffix) ? Match::AsDocumented : Match::InSomeLoader;
}

ModulePatterns::Result ModulePatterns::match(std::string_view module)
{
    Result best;
    const auto note = [&](std::size_t entry, Match match) {
        m_used[entry] = true;
        if (match > best.match)
            best = {match, entry};
    };
    const auto endsModule = [&](std::size_t end) { return end == module.size() || module[end] == '.'; };

    for (std::size_t begin = 0; begin < (m_isCompressed ? 1 : module.size()); ++begin) {
        int node = 0;
        for (std::size_t end = begin + 1; end <= module.size(); ++end) {
            node = child(node, module[end - 1]);
            if (node == 0)
                break;
            if (m_trie[node].entry >= 0 && (!m_isCompressed || endsModule(end)))
                note(m_trie[node].entry, literalMatch(module, begin, end));
        }
    }

    const Match ofParent = m_isCompressed ? Match::None
                           : m_isModelOpt ? Match::InSomeLoader
                                          : Match::AsDocumented;
    for (Pattern& pattern : m_patterns) {
        if (pattern.isAbandoned || !module.starts_with(pattern.lead))
            continue;
        if (fits(pattern, module))
            note(pattern.entry, Match::AsDocumented);
        for (std::size_t end = module.find('.');
             end != std::string_view::npos && (!m_used[pattern.entry] || ofParent > best.match);
             end = module.find('.', end + 1)) {
            if (fits(pattern, module.substr(0, end)))
                note(pattern.entry, ofParent);
        }
    }
    return best;
}

} // namespace quantloupe
