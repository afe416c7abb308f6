#pragma once

// What GGUF's block types are made of. Each type is a struct of a block's fields, in file order and under
// ggml's names. An element is scale(j) * level(code), plus bias(j) if the type has one, where j is its
// sub-block.

#include "core/containers/gguf_types.h"
#include "core/formats/codec.h"
#include "core/layouts/gguf_blocks.h"

#include <cstring>

namespace quantloupe::gguf_blocks {

using Code = std::uint8_t;
template <std::size_t Count>
using Bytes = std::array<std::uint8_t, Count>;

struct Half {
    Bytes<2> bytes;

    float value() const { return decodeF16(std::bit_cast<std::uint16_t>(bytes)); }
};

/// Adds a plane of `Bits` bits to the codes, at bit `Shift`. The plane is cut into stretches of `Width`
/// bytes. The lowest fields of a stretch belong to `Width` consecutive elements, the next to the next, and so
/// on.
template <int Bits, int Width, int Shift = 0, std::size_t Count>
void addPlane(const Bytes<Count>& plane, Code* __restrict codes)
{
    for (std::size_t stretch = 0; stretch < Count; stretch += Width) {
#pragma GCC unroll 8
        for (int bit = 0; bit < 8; bit += Bits, codes += Width) {
            for (int i = 0; i < Width; ++i) {
                const auto field =
                    static_cast<Code>(((plane[stretch + i] >> bit) & ((1 << Bits) - 1)) << Shift);
                codes[i] = Shift == 0 ? field : static_cast<Code>(codes[i] | field);
            }
        }
    }
}

/// Byte i of an entry is bit i of its index.
inline constexpr auto spreadBits = [] {
    std::array<std::uint64_t, 256> table{};
    for (std::uint64_t byte = 0; byte < table.size(); ++byte) {
        for (int bit = 0; bit < 8; ++bit)
            table[byte] |= ((byte >> bit) & 1) << (8 * bit);
    }
    return table;
}();

/// Stores the codes that are the bytes of a word, the lowest first.
template <typename Word>
void putCodes(Word word, Code*& out)
{
    std::memcpy(out, &word, sizeof word);
    out += sizeof word;
}

template <int Bits, int Zero, int Run = 32>
struct Uniform {
    static constexpr int bits = Bits;
    static constexpr int run = Run;
    static float level(Code code) { return static_cast<float>(code - Zero); }
};

template <typename Block>
struct Expand {
    static constexpr BlockType type = std::ranges::find(ggufBlockTypes, Block::name, [](const auto& row) {
                                          return row.blocks.name;
                                      })->blocks;
    static_assert(sizeof(Block) == type.bytes && alignof(Block) == 1);
    static constexpr int runs = type.elements / Block::run;

    static std::span<const Block> blocksAt(const std::byte* bytes, std::int64_t count)
    {
        return {reinterpret_cast<const Block*>(bytes), static_cast<std::size_t>(count)};
    }

    /// The loop must not be unrolled before the compiler has made vectors of it.
    static void scaleRun(const Block& block, int j, const Code* __restrict codes, float* __restrict out)
    {
        const float scale = block.scale(j);
        if constexpr (requires { Block::levels; }) {
            // A lookup makes poor vectors, so the table is scaled and the lookups stay scalar.
            std::array<float, Block::levels.size()> scaled;
            for (std::size_t code = 0; code < scaled.size(); ++code)
                scaled[code] = scale * Block::levels[code];
#pragma GCC unroll 32
            for (int i = 0; i < Block::run; ++i)
                out[i] = scaled[codes[i]];
        } else if constexpr (requires { block.bias(j); }) {
            const float bias = block.bias(j);
#pragma omp simd
            for (int i = 0; i < Block::run; ++i)
                out[i] = (scale * Block::level(codes[i])) + bias;
        } else {
#pragma omp simd
            for (int i = 0; i < Block::run; ++i)
                out[i] = scale * Block::level(codes[i]);
        }
    }

    static void values(const std::byte* __restrict bytes, std::int64_t count, float* __restrict out)
    {
        std::array<Code, type.elements> unpacked;
        for (const Block& block : blocksAt(bytes, count)) {
            block.codes(unpacked.data());
            for (int j = 0; j < runs; ++j, out += Block::run)
                scaleRun(block, j, &unpacked[j * Block::run], out);
        }
    }

    static void codes(const std::byte* bytes, std::int64_t count, Code* out)
    {
        for (const Block& block : blocksAt(bytes, count)) {
            block.codes(out);
            out += type.elements;
        }
    }

    static void scales(const std::byte* bytes, std::int64_t count, float* out)
    {
        for (const Block& block : blocksAt(bytes, count)) {
            for (int j = 0; j < runs; ++j, ++out) {
                if constexpr (requires { block.shownScale(j); })
                    *out = block.shownScale(j);
                else
                    *out = block.scale(j);
            }
        }
    }

    static constexpr GgufExpander<float> biases()
    {
        if constexpr (requires(Block block) { block.bias(0); }) {
            return [](const std::byte* bytes, std::int64_t count, float* out) {
                for (const Block& block : blocksAt(bytes, count)) {
                    for (int j = 0; j < runs; ++j)
                        *out++ = block.bias(j);
                }
            };
        } else {
            return nullptr;
        }
    }

    static std::span<const float> levels()
    {
        static const auto table = [] {
            std::array<float, std::size_t{1} << Block::bits> made{};
            for (std::size_t code = 0; code < made.size(); ++code) {
                made[code] = Block::level(static_cast<Code>(code));
                if constexpr (requires { Block::levelGain; })
                    made[code] /= Block::levelGain;
            }
            return made;
        }();
        return table;
    }
};

template <typename... Blocks>
constexpr std::array codecsOf{GgufCodec{Blocks::name, Blocks::bits, Blocks::run, Expand<Blocks>::values,
                                        Expand<Blocks>::codes, Expand<Blocks>::scales,
                                        Expand<Blocks>::biases(), Expand<Blocks>::levels}...};

/// Those of gguf_codebook_blocks.cpp.
std::span<const GgufCodec> codebookCodecs();

} // namespace quantloupe::gguf_blocks
