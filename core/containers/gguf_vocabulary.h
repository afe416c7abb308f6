#pragma once

#include "core/base/byte_source.h"

#include <optional>

namespace quantloupe {

/// The lists of a GGUF's tokenizer, which its Metadata holds only in part.
struct GgufVocabulary {
    static constexpr std::int32_t normalType = 1;
    /// Several times the largest vocabulary.
    static constexpr std::uint64_t mostTokens = 2'000'000;

    std::vector<std::string> tokens;
    std::optional<std::vector<std::int32_t>> types;
    std::optional<std::uint64_t> scoreCount;
};

/// For a file that readGguf() has accepted. Throws Error if a list has the wrong type, or is too long.
GgufVocabulary readGgufVocabulary(const ByteSource& file);

} // namespace quantloupe
