#pragma once

// ggml's types that keep codes and scales together, in blocks along a row. Each is a file in blocks/ and a
// row in block_codec.cpp.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace quantloupe {

/// Consecutive whole blocks of one row. Pointers need neither alignment nor padding.
struct BlockRow {
    const float* values = nullptr; ///< All finite.
    /// How much each value's squared error counts: finite, not negative, and perhaps all 0. Null for ones.
    const float* weights = nullptr;
    std::int64_t count = 0;      ///< Of values.
    std::byte* blocks = nullptr; ///< Gets the blocks as a GGUF stores them.
    float* decoded = nullptr;    ///< Gets what ggml decodes them to, bit for bit, unless it is null.
    /// For error feedback, or empty. It gets each value's place and what it decodes to, in turn, and may then
    /// change the later `values`.
    std::function<void(std::int64_t, float)> onRounded;
};

struct BlockCodec {
    std::string_view name; ///< As a scheme: "q4_k".
    std::string_view type; ///< As a GGUF's type: "Q4_K".
    std::string_view description;
    std::int64_t elements = 0; ///< In a block.
    std::int64_t bytes = 0;    ///< Of a block.
    std::int64_t run = 0;      ///< The elements that share a scale.
    int codeBits = 0;
    /// The scheme that llama.cpp takes for rows that are no multiple of a block. Empty for none.
    std::string_view fallback;
    /// Seeks the least weighted squared error. Without feedback, a block's bytes depend only on its own
    /// values and weights, and are the same on every processor.
    void (*encode)(const BlockRow& row) = nullptr;
};

std::span<const BlockCodec> blockCodecs();
/// By its name as a scheme, in lower case. Null if there is none.
const BlockCodec* findBlockCodec(std::string_view name);

} // namespace quantloupe
