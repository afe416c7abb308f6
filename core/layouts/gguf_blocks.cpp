#include "core/layouts/gguf_blocks.h"

#include "core/containers/gguf_types.h"
#include "core/formats/codec.h"

#include <cstring>

// Each type is a struct of a block's fields, in file order and under ggml's names. An element is
// scale(j) * level(code), plus bias(j) if the type has one, where j is its sub-block.

namespace quantloupe {
namespace {
namespace ggml {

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

/// Bit i of `bits` is the fifth of code i.
void addFifthBits(const Bytes<4>& bits, Code* __restrict codes)
{
    static constexpr auto spread = [] {
        std::array<std::uint64_t, 256> table{};
        for (std::uint64_t byte = 0; byte < table.size(); ++byte) {
            for (int bit = 0; bit < 8; ++bit)
                table[byte] |= ((byte >> bit) & 1) << ((8 * bit) + 4);
        }
        return table;
    }();
    const auto fifths = std::bit_cast<Bytes<32>>(
        std::array{spread[bits[0]], spread[bits[1]], spread[bits[2]], spread[bits[3]]});
    for (std::size_t i = 0; i < fifths.size(); ++i)
        codes[i] |= fifths[i];
}

template <int Bits, int Zero, int Run = 32>
struct Uniform {
    static constexpr int bits = Bits;
    static constexpr int run = Run;
    static float level(Code code) { return static_cast<float>(code - Zero); }
};

struct NonLinear {
    static constexpr int bits = 4;
    static constexpr int run = 32;
    static constexpr std::array<float, 16> levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                                  1,    13,   25,  38,  53,  69,  89,  113};
    static float level(Code code) { return levels[code]; }
};

struct Q80 : Uniform<8, 0> {
    static constexpr std::string_view name = "Q8_0";
    Half d;
    Bytes<32> qs;

    static float level(Code code) { return static_cast<std::int8_t>(code); }
    void codes(Code* out) const { std::memcpy(out, qs.data(), qs.size()); }
    float scale(int) const { return d.value(); }
};

struct Q40 : Uniform<4, 8> {
    static constexpr std::string_view name = "Q4_0";
    Half d;
    Bytes<16> qs;

    void codes(Code* out) const { addPlane<4, 16>(qs, out); }
    float scale(int) const { return d.value(); }
};

struct Q41 : Uniform<4, 0> {
    static constexpr std::string_view name = "Q4_1";
    Half d, m;
    Bytes<16> qs;

    void codes(Code* out) const { addPlane<4, 16>(qs, out); }
    float scale(int) const { return d.value(); }
    float bias(int) const { return m.value(); }
};

struct Q50 : Uniform<5, 16> {
    static constexpr std::string_view name = "Q5_0";
    Half d;
    Bytes<4> qh;
    Bytes<16> qs;

    void codes(Code* out) const
    {
        addPlane<4, 16>(qs, out);
        addFifthBits(qh, out);
    }
    float scale(int) const { return d.value(); }
};

struct Q51 : Uniform<5, 0> {
    static constexpr std::string_view name = "Q5_1";
    Half d, m;
    Bytes<4> qh;
    Bytes<16> qs;

    void codes(Code* out) const
    {
        addPlane<4, 16>(qs, out);
        addFifthBits(qh, out);
    }
    float scale(int) const { return d.value(); }
    float bias(int) const { return m.value(); }
};

struct Q2K : Uniform<2, 0, 16> {
    static constexpr std::string_view name = "Q2_K";
    Bytes<16> sc;
    Bytes<64> qs;
    Half d, dmin;

    void codes(Code* out) const { addPlane<2, 32>(qs, out); }
    float scale(int j) const { return d.value() * static_cast<float>(sc[j] & 15); }
    float bias(int j) const { return -(dmin.value() * static_cast<float>(sc[j] >> 4)); }
};

struct Q3K : Uniform<3, 4, 16> {
    static constexpr std::string_view name = "Q3_K";
    Bytes<32> hm;
    Bytes<64> qs;
    Bytes<12> sc;
    Half d;

    void codes(Code* out) const
    {
        addPlane<2, 32>(qs, out);
        addPlane<1, 32, 2>(hm, out);
    }
    float scale(int j) const
    {
        const int low = (sc[j % 8] >> (4 * (j / 8))) & 15;
        const int high = (sc[8 + (j % 4)] >> (2 * (j / 4))) & 3;
        return d.value() * static_cast<float>(low + (16 * high) - 32);
    }
};

/// How Q4_K and Q5_K start: with a scale and a minimum of six bits for each sub-block.
struct SixBitScales {
    Half d, dmin;
    Bytes<12> sc;

    float scale(int j) const
    {
        return d.value() *
               static_cast<float>(j < 4 ? sc[j] & 63 : (sc[j + 4] & 15) + (16 * (sc[j - 4] >> 6)));
    }
    float bias(int j) const
    {
        const int minimum = j < 4 ? sc[j + 4] & 63 : (sc[j + 4] >> 4) + (16 * (sc[j] >> 6));
        return -(dmin.value() * static_cast<float>(minimum));
    }
};

struct Q4K : Uniform<4, 0>, SixBitScales {
    static constexpr std::string_view name = "Q4_K";
    Bytes<128> qs;

    void codes(Code* out) const { addPlane<4, 32>(qs, out); }
};

struct Q5K : Uniform<5, 0>, SixBitScales {
    static constexpr std::string_view name = "Q5_K";
    Bytes<32> qh;
    Bytes<128> qs;

    void codes(Code* out) const
    {
        addPlane<4, 32>(qs, out);
        addPlane<1, 32, 4>(qh, out);
    }
};

struct Q6K : Uniform<6, 32, 16> {
    static constexpr std::string_view name = "Q6_K";
    Bytes<128> ql;
    Bytes<64> qh;
    std::array<std::int8_t, 16> sc;
    Half d;

    void codes(Code* out) const
    {
        addPlane<4, 64>(ql, out);
        addPlane<2, 32, 4>(qh, out);
    }
    float scale(int j) const { return d.value() * static_cast<float>(sc[j]); }
};

struct Iq4Nl : NonLinear {
    static constexpr std::string_view name = "IQ4_NL";
    Half d;
    Bytes<16> qs;

    void codes(Code* out) const { addPlane<4, 16>(qs, out); }
    float scale(int) const { return d.value(); }
};

struct Iq4Xs : NonLinear {
    static constexpr std::string_view name = "IQ4_XS";
    Half d;
    Bytes<2> sh;
    Bytes<4> sl;
    Bytes<128> qs;

    void codes(Code* out) const { addPlane<4, 16>(qs, out); }
    float scale(int j) const
    {
        const int low = (sl[j / 2] >> (4 * (j % 2))) & 15;
        const int high = (sh[j / 4] >> (2 * (j % 4))) & 3;
        return d.value() * static_cast<float>(low + (16 * high) - 32);
    }
};

/// ggml doubles E2M1's levels and halves the scale. So it has no -0, and a scale of FF is not NaN but 2^128.
struct Mxfp4 {
    static constexpr std::string_view name = "MXFP4";
    static constexpr int bits = 4;
    static constexpr int run = 32;
    static constexpr float levelGain = 2;
    static constexpr std::array<float, 16> levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    std::uint8_t e;
    Bytes<16> qs;

    static float level(Code code) { return levels[code]; }
    void codes(Code* out) const { addPlane<4, 16>(qs, out); }
    float scale(int) const { return e == 0 ? 0x1p-128F : decodeE8M0(e - 1U); }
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
                *out = block.scale(j);
                if constexpr (requires { Block::levelGain; })
                    *out *= Block::levelGain;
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

constexpr auto codecs = codecsOf<Q40, Q41, Q50, Q51, Q80, Q2K, Q3K, Q4K, Q5K, Q6K, Iq4Nl, Iq4Xs, Mxfp4>;

} // namespace ggml
} // namespace

const GgufCodec* findGgufCodec(std::string_view type)
{
    const auto codec = std::ranges::find(ggml::codecs, type, &GgufCodec::type);
    return codec == ggml::codecs.end() ? nullptr : &*codec;
}

} // namespace quantloupe
