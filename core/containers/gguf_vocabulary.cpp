#include "core/containers/gguf_vocabulary.h"

#include "core/base/text.h"
#include "core/containers/gguf_header.h"

namespace quantloupe {
namespace {

/// Reads the start of a list, and gives its length.
std::uint64_t enterTokenList(GgufHeaderReader& in, const std::string& key, std::uint32_t type,
                             std::initializer_list<std::uint32_t> itemTypes)
{
    if (type != ggufArrayType || std::ranges::count(itemTypes, in.number<std::uint32_t>()) == 0)
        throw in.damage(fmt::format("its {} is no list of the type that llama.cpp reads", key));
    const auto count = in.number<std::uint64_t>();
    if (count > GgufVocabulary::mostTokens) {
        throw inputError("{} is past the limit of {}.", in.file().name(),
                         countText(GgufVocabulary::mostTokens, "token"));
    }
    return count;
}

} // namespace

GgufVocabulary readGgufVocabulary(const ByteSource& file)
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
            vocabulary.tokens.resize(enterTokenList(in, key, type, {ggufStringType}));
            std::ranges::generate(vocabulary.tokens, [&] { return in.text(longestToken); });
        } else if (key == "tokenizer.ggml.token_type") {
            std::ranges::generate(vocabulary.types.emplace(enterTokenList(in, key, type, {i32, u32})),
                                  [&] { return in.number<std::int32_t>(); });
        } else if (key == "tokenizer.ggml.scores") {
            in.skip(vocabulary.scoreCount.emplace(enterTokenList(in, key, type, {f32, i32})), sizeof(float));
        } else {
            in.value(type);
        }
    }
    return vocabulary;
}

} // namespace quantloupe
