#include "core/tokens/added_tokens.h"

#include "core/base/assertion.h"
#include "core/base/utf8.h"
#include "core/tokens/characters.h"

namespace quantloupe {
namespace {

std::uint64_t trieEdge(std::uint64_t node, char byte)
{
    return (node << 8) | static_cast<unsigned char>(byte);
}

/// `text` is not empty.
Utf8Character finalCharacter(std::string_view text)
{
    for (std::size_t length = 1; length <= std::min<std::size_t>(text.size(), 4); ++length) {
        const Utf8Character character = firstCharacter(text.substr(text.size() - length));
        if (character.isValid() && character.bytes.size() == length)
            return character;
    }
    return {text.substr(text.size() - 1)};
}

std::string_view withoutFinalSpaces(std::string_view text)
{
    while (!text.empty() && isUnicodeSpace(finalCharacter(text).codePoint))
        text.remove_suffix(finalCharacter(text).bytes.size());
    return text;
}

std::size_t endOfSpaces(std::string_view text, std::size_t at)
{
    while (at < text.size() && isUnicodeSpace(firstCharacter(text.substr(at)).codePoint))
        at += firstCharacter(text.substr(at)).bytes.size();
    return at;
}

bool touchesWord(std::string_view before, std::string_view after)
{
    return (!before.empty() && isWordCharacter(finalCharacter(before).codePoint)) ||
           (!after.empty() && isWordCharacter(firstCharacter(after).codePoint));
}

} // namespace

void AddedTokenFinder::add(AddedToken token)
{
    QUANTLOUPE_ASSERT(!token.content.empty());
    std::uint64_t node = 0;
    for (const char byte : token.content)
        node = m_edges.try_emplace(trieEdge(node, byte), m_edges.size() + 1).first->second;
    m_tokenAtNode.insert_or_assign(node, std::move(token));
}

const AddedToken* AddedTokenFinder::longestAtStartOf(std::string_view text) const
{
    const AddedToken* longest = nullptr;
    std::uint64_t node = 0;
    for (const char byte : text) {
        const auto edge = m_edges.find(trieEdge(node, byte));
        if (edge == m_edges.end())
            break;
        node = edge->second;
        if (const auto token = m_tokenAtNode.find(node); token != m_tokenAtNode.end())
            longest = &token->second;
    }
    return longest;
}

void AddedTokenFinder::split(std::string_view text, std::vector<TokenId>& ids,
                             const std::function<void(std::string_view)>& visitText) const
{
    std::size_t done = 0;
    for (std::size_t next = 0; !m_edges.empty() && next < text.size();) {
        const std::size_t start = next;
        const AddedToken* token = longestAtStartOf(text.substr(start));
        next += token != nullptr ? token->content.size() : 1;
        if (token == nullptr ||
            (token->isSingleWord && touchesWord(text.substr(0, start), text.substr(next))))
            continue;
        // A token may start among the spaces that the one before it took.
        std::string_view before = text.substr(done, start - std::min(start, done));
        before = token->stripsLeft ? withoutFinalSpaces(before) : before;
        if (!before.empty())
            visitText(before);
        ids.push_back(token->id);
        done = token->stripsRight ? endOfSpaces(text, std::max(next, done)) : next;
    }
    if (done < text.size())
        visitText(text.substr(done));
}

} // namespace quantloupe
