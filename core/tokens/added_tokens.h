#pragma once

#include "core/tokens/tokenizer.h"

#include <functional>
#include <unordered_map>

namespace quantloupe {

/// A token that is found in the text as a whole, before the text is split into words.
struct AddedToken {
    TokenId id = 0;
    std::string content;
    bool isNormalized = false; ///< It is looked for after the text is normalized.
    bool stripsLeft = false;   ///< It takes the spaces before it.
    bool stripsRight = false;
    bool isSingleWord = false; ///< It does not count within a word.
};

/// Finds the leftmost added token, and of those that start there the longest.
class AddedTokenFinder {
public:
    /// Its content is not empty.
    void add(AddedToken token);

    /// Appends the added tokens to `ids`, and visits the parts of `text` between them, all in order.
    void split(std::string_view text, std::vector<TokenId>& ids,
               const std::function<void(std::string_view)>& visitText) const;

private:
    const AddedToken* longestAtStartOf(std::string_view text) const;

    // A trie. Node 0 is its root, and an edge's key is its node and its byte.
    std::unordered_map<std::uint64_t, std::uint64_t> m_edges;
    std::unordered_map<std::uint64_t, AddedToken> m_tokenAtNode;
};

} // namespace quantloupe
