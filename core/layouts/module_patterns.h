#pragma once

#include "core/base/regex.h"
#include "core/layouts/encoding.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace quantloupe {

/// The entries of a config's list of modules, matched as the loaders of its method do. Loaders and their
/// versions differ, so a match has degrees.
class ModulePatterns {
public:
    enum class Match : std::uint8_t {
        None,
        InSomeLoader,
        AsDocumented,
    };

    ModulePatterns(Convention convention, std::vector<std::string> entries);

    const std::vector<std::string>& entries() const { return m_entries; }

    struct Result {
        Match match = Match::None;
        std::size_t entry = 0;
    };
    /// The best match. It marks every entry as used that names the module or one above it.
    Result match(std::string_view module);

    /// Whether a name so far has matched, or the entry could not be followed.
    bool mayBeUsed(std::size_t entry) const { return m_used[entry]; }
    /// Whether every entry could be followed, so that Match::None is sure.
    bool isUnderstood() const { return m_isUnderstood; }

private:
    /// Small, because a list may name a million modules. The root is 0, which also stands for none.
    struct TrieNode {
        char character = 0;
        int firstChild = 0;
        int nextSibling = 0;
        int entry = -1;
    };

    struct Pattern {
        int entry = 0;
        std::optional<Regex> regex; ///< Nothing for a glob.
        std::string lead;           ///< What every match of a glob starts with.
        bool isAbandoned = false;
    };

    void addPattern(int entry);
    bool fits(Pattern& pattern, std::string_view module);
    void abandon(Pattern& pattern);
    void addLiteral(std::string_view text, int entry);
    int child(int node, char character) const;
    Match literalMatch(std::string_view module, std::size_t begin, std::size_t end) const;

    /// compressed-tensors takes whole names and `re:`, ModelOpt takes globs, and the rest follow
    /// transformers.
    bool m_isCompressed;
    bool m_isModelOpt;
    std::vector<std::string> m_entries;
    std::vector<bool> m_used;
    std::vector<TrieNode> m_trie{1};
    std::vector<Pattern> m_patterns;
    /// A hostile config may hold thousands of patterns, each just within the limit of one match.
    std::chrono::steady_clock::time_point m_deadline =
        std::chrono::steady_clock::now() + std::chrono::seconds(20);
    bool m_isUnderstood = true;
};

} // namespace quantloupe
