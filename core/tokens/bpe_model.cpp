#include "core/tokens/bpe_model.h"

#include "core/base/assertion.h"
#include "core/base/utf8.h"
#include "core/tokens/characters.h"

#include <queue>

namespace quantloupe {
namespace {

std::uint64_t keyOfPair(TokenId left, TokenId right)
{
    return (static_cast<std::uint64_t>(left) << 32) | static_cast<std::uint64_t>(right);
}

std::size_t seamBetween(std::string_view left, std::string_view right)
{
    return (std::size_t{static_cast<unsigned char>(left.back())} << 8) |
           static_cast<unsigned char>(right.front());
}

struct MergeCandidate {
    std::int32_t rank = 0;
    std::int32_t left = 0; ///< The place of the pair's first token.
    TokenId result = 0;

    auto operator<=>(const MergeCandidate&) const = default;
};

} // namespace

void BpeModel::addToken(std::string_view spelling, TokenId id)
{
    QUANTLOUPE_ASSERT(id >= 0);
    const std::string_view kept = m_storage.emplace_back(spelling);
    m_ids.insert_or_assign(kept, id);
    if (id >= std::ssize(m_spellings))
        m_spellings.resize(static_cast<std::size_t>(id) + 1);
    m_spellings[id] = kept;
}

bool BpeModel::addMerge(std::string_view left, std::string_view right, std::int32_t rank)
{
    const auto first = left.empty() ? std::nullopt : find(left);
    const auto second = !first || right.empty() ? std::nullopt : find(right);
    const auto result = second ? find(std::string(left).append(right)) : std::nullopt;
    if (!first || !second || !result)
        return false;
    m_merges.insert_or_assign(keyOfPair(*first, *second), Merge{rank, *result});
    m_seams[seamBetween(left, right)] = true;
    return true;
}

std::optional<TokenId> BpeModel::find(std::string_view spelling) const
{
    const auto entry = m_ids.find(spelling);
    return entry == m_ids.end() ? std::nullopt : std::optional(entry->second);
}

std::string_view BpeModel::spellingOf(TokenId id) const
{
    return id >= 0 && id < std::ssize(m_spellings) ? m_spellings[id] : std::string_view();
}

const BpeModel::Merge* BpeModel::findMerge(TokenId left, TokenId right) const
{
    const auto entry = m_merges.find(keyOfPair(left, right));
    return entry == m_merges.end() ? nullptr : &entry->second;
}

bool BpeModel::mayJoin(TokenId left, TokenId right) const
{
    const std::string_view first = spellingOf(left);
    const std::string_view second = spellingOf(right);
    return !first.empty() && !second.empty() && m_seams[seamBetween(first, second)];
}

bool BpeModel::appendBytes(std::string_view character, std::vector<TokenId>& ids) const
{
    const std::size_t start = ids.size();
    for (const char byte : character) {
        const auto id = find(byteToken(byte));
        if (!id) {
            ids.resize(start);
            return false;
        }
        ids.push_back(*id);
    }
    return true;
}

void BpeModel::appendCharacters(std::string_view word, std::vector<TokenId>& ids) const
{
    // As in the tokenizers library, an unknown character waits for the next one that is not spelled in bytes.
    bool isUnknownWaiting = false;
    while (!word.empty()) {
        const std::string_view character = firstCharacter(word).bytes;
        word.remove_prefix(character.size());
        const auto id = find(character);
        if (!id && m_options.fallsBackToBytes && appendBytes(character, ids))
            continue;
        if (isUnknownWaiting && (id || !m_options.fusesUnknowns))
            ids.push_back(*m_options.unknown);
        isUnknownWaiting = !id && m_options.unknown;
        if (id)
            ids.push_back(*id);
    }
    if (isUnknownWaiting)
        ids.push_back(*m_options.unknown);
}

std::size_t BpeModel::mergeAll(std::span<TokenId> tokens) const
{
    constexpr TokenId absorbed = -1;
    struct Neighbors {
        std::int32_t before = 0;
        std::int32_t after = 0;
    };
    const auto count = static_cast<std::int32_t>(tokens.size());
    std::vector<Neighbors> links(count);
    std::priority_queue<MergeCandidate, std::vector<MergeCandidate>, std::greater<>> queue;
    const auto mergeAt = [&](std::int32_t left) {
        const bool isPair = left >= 0 && tokens[left] != absorbed && links[left].after < count;
        return isPair ? findMerge(tokens[left], tokens[links[left].after]) : nullptr;
    };
    const auto offer = [&](std::int32_t left) {
        if (const Merge* merge = mergeAt(left); merge != nullptr)
            queue.push({merge->rank, left, merge->result});
    };
    for (std::int32_t place = 0; place < count; ++place) {
        links[place] = {place - 1, place + 1};
        offer(place);
    }
    while (!queue.empty()) {
        const auto [rank, left, result] = queue.top();
        queue.pop();
        if (const Merge* merge = mergeAt(left); merge == nullptr || merge->result != result)
            continue; // One of the two has merged with another neighbor since.
        const std::int32_t right = links[left].after;
        tokens[left] = result;
        tokens[right] = absorbed;
        links[left].after = links[right].after;
        if (links[left].after < count)
            links[links[left].after].before = left;
        offer(links[left].before);
        offer(left);
    }
    return tokens.size() - std::ranges::remove(tokens, absorbed).size();
}

void BpeModel::encode(std::string_view word, std::vector<TokenId>& ids) const
{
    if (const auto whole = m_options.ignoresMerges ? find(word) : std::nullopt) {
        ids.push_back(*whole);
        return;
    }
    std::size_t done = ids.size();
    appendCharacters(word, ids);
    // Some tokenizers take a whole text for one word. Cutting it where no merge can join keeps the queue
    // short.
    for (std::size_t start = done, end = done; start < ids.size(); start = end) {
        ++end;
        while (end < ids.size() && mayJoin(ids[end - 1], ids[end]))
            ++end;
        const std::span<TokenId> run = std::span(ids).subspan(start, end - start);
        for (const TokenId id : run.first(mergeAll(run)))
            ids[done++] = id;
    }
    ids.resize(done);
}

} // namespace quantloupe
