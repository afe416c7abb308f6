#include "core/containers/gguf_vocabulary.h"

#include "core/base/text.h"
#include "core/containers/gguf_header.h"

namespace quantloupe {
namespace {

struct TokenList {
    std::uint32_t itemType = 0;
    std::uint64_t count = 0;
};

/// Reads the start of a list.
TokenList enterTokenList(GgufHeaderReader& in, const std::string& key, std::uint32_t type,
                         std::initializer_list<std::uint32_t> itemTypes)
{
    const std::uint32_t itemType = type == ggufArrayType ? in.number<std::uint32_t>() : type;
    if (type != ggufArrayType || std::ranges::count(itemTypes, itemType) == 0)
        throw in.damage(fmt::format("its {} is no list of the type that llama.cpp reads", key));
    const auto count = in.number<std::uint64_t>();
    if (count > GgufVocabulary::mostTokens) {
        throw inputError("{} is past the limit of {}.", in.file().name(),
                         countText(GgufVocabulary::mostTokens, "token"));
    }
    return {itemType, count};
}

} // namespace

GgufVocabulary readGgufVocabulary(const ByteSource& file, GgufLists lists)
{
    constexpr std::uint32_t u32 = 4;
    constexpr std::uint32_t i32 = 5;
    constexpr std::uint32_t f32 = 6;
    constexpr std::size_t longestToken = 4096;
    GgufHeaderReader in(file);
    in.skip(2, sizeof(std::uint64_t)); // The magic number, the version and the count of tensors.
    GgufVocabulary vocabulary;
    for (auto keys = in.number<std::uint64_t>(); keys > 0; --keys) {
        const std::string key = in.name();
        const auto type = in.number<std::uint32_t>();
        if (key == "tokenizer.ggml.tokens") {
            vocabulary.tokens.resize(enterTokenList(in, key, type, {ggufStringType}).count);
            std::ranges::generate(vocabulary.tokens, [&] { return in.text(longestToken); });
        } else if (key == "tokenizer.ggml.token_type") {
            std::ranges::generate(vocabulary.types.emplace(enterTokenList(in, key, type, {i32, u32}).count),
                                  [&] { return in.number<std::int32_t>(); });
        } else if (key == "tokenizer.ggml.scores") {
            const TokenList list = enterTokenList(in, key, type, {f32, i32});
            vocabulary.scoreCount = list.count;
            vocabulary.scores.resize(lists == GgufLists::All ? list.count : 0);
            for (float& score : vocabulary.scores)
                score =
                    list.itemType == f32 ? in.number<float>() : static_cast<float>(in.number<std::int32_t>());
            in.skip(list.count - vocabulary.scores.size(), sizeof(float));
        } else if (key == "tokenizer.ggml.merges" && lists == GgufLists::All) {
            vocabulary.merges.resize(enterTokenList(in, key, type, {ggufStringType}).count);
            std::ranges::generate(vocabulary.merges, [&] { return in.text(longestToken); });
        } else {
            in.value(type);
        }
    }
    return vocabulary;
}

} // namespace quantloupe
