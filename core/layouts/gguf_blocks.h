#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace quantloupe {

/// Expands `count` consecutive blocks of one of GGUF's types.
template <typename T>
using GgufExpander = void (*)(const std::byte* blocks, std::int64_t count, T* out);

struct GgufCodec {
    std::string_view type; ///< "Q4_K"
    int codeBits;
    std::int64_t run;           ///< The elements of a sub-block, which share a scale.
    GgufExpander<float> values; ///< Bit for bit as ggml gives them.
    GgufExpander<std::uint8_t> codes;
    GgufExpander<float> scales;         ///< The block's scale times each sub-block's.
    GgufExpander<float> biases;         ///< What is added to each sub-block. Null if the type has none.
    std::span<const float> (*levels)(); ///< What `scales` multiply, for each code.
};

/// Null for a name that is not that of a type with scales in its blocks.
const GgufCodec* findGgufCodec(std::string_view type);

} // namespace quantloupe
