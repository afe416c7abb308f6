#pragma once

#include "core/base/byte_source.h"

#include <optional>

namespace quantloupe {

/// The lists of a GGUF's tokenizer, which its Metadata holds only in part.
struct GgufVocabulary {
    static constexpr std::int32_t normalType = 1;
    static constexpr std::int32_t unknownType = 2;
    static constexpr std::int32_t controlType = 3;
    static constexpr std::int32_t userDefinedType = 4;
    static constexpr std::int32_t unusedType = 5;
    /// Several times the largest vocabulary.
    static constexpr std::uint64_t mostTokens = 2'000'000;

    std::vector<std::string> tokens;
    std::optional<std::vector<std::int32_t>> types;
    std::optional<std::uint64_t> scoreCount;
    // These two are read only for GgufLists::All.
    std::vector<float> scores;
    std::vector<std::string> merges;

    /// Without a list of types, llama.cpp takes every token for normal.
    std::int32_t typeOf(std::size_t id) const
    {
        return types && id < types->size() ? (*types)[id] : normalType;
    }
};

enum class GgufLists : std::uint8_t { TokensAndTypes, All };

/// For a file that readGguf() has accepted. Throws Error if a list has the wrong type, or is too long.
GgufVocabulary readGgufVocabulary(const ByteSource& file, GgufLists lists = GgufLists::TokensAndTypes);

} // namespace quantloupe
