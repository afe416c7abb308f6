#include "core/checks/structure/module_patterns.h"

#include <algorithm>

namespace quantloupe {
namespace {

std::string regexOfGlob(std::string_view glob)
{
    std::string regex;
    for (const char character : glob) {
        if (character == '*' || character == '?')
            regex += character == '*' ? ".*" : ".";
        else if (character == '!' && regex.ends_with('['))
            regex += '^';
        else if (std::string_view(".+(){}|^$\\").find(character) != std::string_view::npos)
            regex += {'\\', character};
        else
            regex += character;
    }
    return regex;
}

} // namespace

ModulePatterns::ModulePatterns(std::string_view method, std::vector<std::string> entries)
    : m_isCompressed(method == "compressed-tensors"), m_isModelOpt(method == "modelopt"),
      m_entries(std::move(entries))
{
    std::ranges::sort(m_entries);
    m_entries.erase(std::ranges::unique(m_entries).begin(), m_entries.end());
    m_used.resize(m_entries.size());
    for (int index = 0; index < std::ssize(m_entries); ++index) {
        const std::string& entry = m_entries[index];
        std::string regex;
        if (entry.starts_with("re:"))
            regex = "(?:" + entry.substr(3) + ").*";
        else if (m_isCompressed || entry.find_first_of("*?[(|\\^$+") == std::string::npos)
            addLiteral(entry, index);
        else
            regex = m_isModelOpt || entry.starts_with('*') ? regexOfGlob(entry) : entry;
        if (!regex.empty() && !m_regexes.add(regex, index)) {
            m_used[index] = true;
            m_isUnderstood = false;
        }
    }
}

int ModulePatterns::child(int node, char character) const
{
    const auto& children = m_trie[node].children;
    const auto found = std::ranges::find(children, character, &std::pair<char, int>::first);
    return found == children.end() ? 0 : found->second;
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
            m_trie[node].children.emplace_back(character, static_cast<int>(m_trie.size()));
            m_trie.emplace_back();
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
    RegexSet::Cursor cursor = m_regexes.start();
    for (std::size_t end = 1; end <= module.size(); ++end) {
        cursor = m_regexes.next(cursor, module[end - 1]);
        if (!endsModule(end))
            continue;
        for (const int entry : m_regexes.matches(cursor))
            note(entry, end == module.size() ? Match::AsDocumented : ofParent);
    }
    return best;
}

} // namespace quantloupe
