#pragma once

#include "core/tokens/tokenizer.h"

#include <deque>
#include <unordered_map>

namespace quantloupe {

/// A vocabulary and its merges, which turn one word into tokens.
class BpeModel {
public:
    struct Options {
        /// A word that is a token stays one, whatever the merges would make of it.
        bool ignoresMerges = false;
        /// A character with no token becomes the tokens of its bytes, such as "<0x0A>".
        bool fallsBackToBytes = false;
        /// Stands for any other character. Without it, such a character is dropped.
        std::optional<TokenId> unknown;
        bool fusesUnknowns = false;
    };

    BpeModel() = default;
    BpeModel(BpeModel&&) = default;
    BpeModel& operator=(BpeModel&&) = default;

    void addToken(std::string_view spelling, TokenId id);
    /// The lowest rank merges first, and among equals the leftmost pair. False, and nothing is added, unless
    /// both parts and their sum are tokens.
    bool addMerge(std::string_view left, std::string_view right, std::int32_t rank);
    void setOptions(const Options& options) { m_options = options; }

    std::size_t size() const { return m_ids.size(); }
    std::optional<TokenId> find(std::string_view spelling) const;
    /// Empty for an id that has no token.
    std::string_view spellingOf(TokenId id) const;

    /// Appends the word's tokens.
    void encode(std::string_view word, std::vector<TokenId>& ids) const;

private:
    struct Merge {
        std::int32_t rank = 0;
        TokenId result = 0;
    };

    const Merge* findMerge(TokenId left, TokenId right) const;
    bool mayJoin(TokenId left, TokenId right) const;
    bool appendBytes(std::string_view character, std::vector<TokenId>& ids) const;
    void appendCharacters(std::string_view word, std::vector<TokenId>& ids) const;
    /// Merges in place, and gives how many tokens are left.
    std::size_t mergeAll(std::span<TokenId> tokens) const;

    Options m_options;
    std::deque<std::string> m_storage; ///< Its strings never move, so the two tables below point into them.
    std::vector<std::string_view> m_spellings;
    std::unordered_map<std::string_view, TokenId> m_ids;
    std::unordered_map<std::uint64_t, Merge> m_merges;
    /// For each two bytes, whether some merge's left part ends in the first and its right part starts with
    /// the second.
    std::vector<bool> m_seams = std::vector<bool>(std::size_t{1} << 16);
};

} // namespace quantloupe
