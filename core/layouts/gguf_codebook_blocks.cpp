// GGUF's types in which eight or four neighbours are one entry of a codebook. The file has no code for a
// single element, so the code that maps show is the element's digit in its entry, with a sign bit above it.

#include "core/layouts/gguf_block_parts.h"
#include "core/layouts/gguf_codebooks.h"

namespace quantloupe::gguf_blocks {
namespace {

template <typename Word>
struct Unaligned {
    Bytes<sizeof(Word)> bytes;

    Word bits(int first, int count) const
    {
        return static_cast<Word>((std::bit_cast<Word>(bytes) >> first) & ((1U << count) - 1));
    }
};

/// Field `index` of bytes that are cut into fields of `Bits` bits, the lowest first.
template <int Bits, std::size_t Count>
unsigned fieldOf(const Bytes<Count>& bytes, int index)
{
    return (bytes[index * Bits / 8] >> (index * Bits % 8)) & ((1U << Bits) - 1);
}

/// Eight signs of which seven are stored. The last makes the number of negative elements even.
unsigned withParity(unsigned seven)
{
    static constexpr auto table = [] {
        Bytes<128> signs{};
        for (unsigned stored = 0; stored < signs.size(); ++stored)
            signs[stored] = static_cast<std::uint8_t>(stored | ((std::popcount(stored) % 2) << 7));
        return signs;
    }();
    return table[seven];
}

/// Four groups of seven signs, and a scale of four bits.
struct SignsAndScale : Unaligned<std::uint32_t> {
    unsigned signs(int group) const { return withParity(bits(7 * group, 7)); }
    unsigned scale() const { return bits(28, 4); }
};

float timesOdd(float d, unsigned s)
{
    return d * static_cast<float>((2 * s) + 1);
}

/// d * (2s + 1) * (t + 1/8), or t - 1/8 where a sign bit is set. Each t is -1, 0 or 1, in entries of eight.
template <int Run>
struct Iq1 {
    static constexpr int bits = 3;
    static constexpr int run = Run;
    static constexpr std::array<float, 8> levels{-0.875, 0.125, 1.125, 0, -1.125, -0.125, 0.875, 0};
    static float level(Code code) { return levels[code]; }

    static void putEntry(unsigned low, unsigned high, unsigned sign, Code*& out)
    {
        putCodes(iq1Codebook[low | (high << 8)] | (sign * 0x0404'0404'0404'0404), out);
    }
};

/// 1.5625 bits a weight. Each word of `qh` has three high bits for each of four entries, s, and the sign.
struct Iq1S : Iq1<32> {
    static constexpr std::string_view name = "IQ1_S";
    Half d;
    Bytes<32> qs;
    std::array<Unaligned<std::uint16_t>, 8> qh;

    void codes(Code* out) const
    {
        for (int i = 0; i < 32; ++i)
            putEntry(qs[i], qh[i / 4].bits(3 * (i % 4), 3), qh[i / 4].bits(15, 1), out);
    }
    float scale(int j) const { return timesOdd(d.value(), qh[j].bits(12, 3)); }
};

/// 1.75 bits a weight. Each nibble of `qh` has an entry's three high bits and its sign. Each word of `scales`
/// has s for four sub-blocks, and a nibble of d.
struct Iq1M : Iq1<16> {
    static constexpr std::string_view name = "IQ1_M";
    Bytes<32> qs;
    Bytes<16> qh;
    std::array<Unaligned<std::uint16_t>, 4> scales;

    void codes(Code* out) const
    {
        for (int i = 0; i < 32; ++i)
            putEntry(qs[i], fieldOf<4>(qh, i) & 7, fieldOf<4>(qh, i) >> 3, out);
    }
    float scale(int j) const
    {
        const int d = scales[0].bits(12, 4) | (scales[1].bits(12, 4) << 4) | (scales[2].bits(12, 4) << 8) |
                      (scales[3].bits(12, 4) << 12);
        return timesOdd(decodeF16(static_cast<std::uint16_t>(d)), scales[j / 4].bits(3 * (j % 4), 3));
    }
};

/// d * (2s + 1) / 8 * sign * m. Each m is 8, 25 or 43, in entries of eight.
template <int Run>
struct Iq2 {
    static constexpr int bits = 3;
    static constexpr int run = Run;
    static constexpr std::array<float, 8> levels{8, 25, 43, 0, -8, -25, -43, 0};
    static float level(Code code) { return levels[code]; }

    static void putEntry(std::uint64_t entry, unsigned signs, Code*& out)
    {
        putCodes(entry | (spreadBits[signs] << 2), out);
    }
};

/// 2.0625 bits a weight.
struct Iq2Xxs : Iq2<32> {
    struct SubBlock {
        Bytes<4> entries;
        SignsAndScale rest;
    };

    static constexpr std::string_view name = "IQ2_XXS";
    Half d;
    std::array<SubBlock, 8> qs;

    void codes(Code* out) const
    {
        for (const SubBlock& part : qs) {
            for (int i = 0; i < 4; ++i)
                putEntry(iq2XxsCodebook[part.entries[i]], part.rest.signs(i), out);
        }
    }
    float scale(int j) const { return timesOdd(d.value(), qs[j].rest.scale()) / 8; }
};

/// 2.3125 bits a weight. Each word of `qs` has an entry's nine bits, and seven signs.
struct Iq2Xs : Iq2<16> {
    static constexpr std::string_view name = "IQ2_XS";
    Half d;
    std::array<Unaligned<std::uint16_t>, 32> qs;
    Bytes<8> scales;

    void codes(Code* out) const
    {
        for (const auto& word : qs)
            putEntry(iq2XsCodebook[word.bits(0, 9)], withParity(word.bits(9, 7)), out);
    }
    float scale(int j) const { return timesOdd(d.value(), fieldOf<4>(scales, j)) / 8; }
};

/// 2.5625 bits a weight. `qh` has two high bits for each entry.
struct Iq2S : Iq2<16> {
    static constexpr std::string_view name = "IQ2_S";
    Half d;
    Bytes<32> qs, signs;
    Bytes<8> qh, scales;

    void codes(Code* out) const
    {
        for (int i = 0; i < 32; ++i)
            putEntry(iq2SCodebook[qs[i] | (fieldOf<2>(qh, i) << 8)], signs[i], out);
    }
    float scale(int j) const { return timesOdd(d.value(), fieldOf<4>(scales, j)) / 8; }
};

/// Entries of four, of which two share a byte of signs.
struct Iq3 {
    static constexpr int bits = 4;
    static constexpr int run = 32;

    static void putEntries(std::uint64_t first, std::uint64_t second, unsigned signs, Code*& out)
    {
        putCodes(first | (second << 32) | (spreadBits[signs] << 3), out);
    }
};

/// d * (2s + 1) / 4 * sign * m, in 3.0625 bits a weight.
struct Iq3Xxs : Iq3 {
    static constexpr std::string_view name = "IQ3_XXS";
    static constexpr std::array<float, 16> levels{4,  12,  20,  28,  36,  44,  52,  62,
                                                  -4, -12, -20, -28, -36, -44, -52, -62};
    Half d;
    Bytes<64> qs;
    std::array<SignsAndScale, 8> rest;

    static float level(Code code) { return levels[code]; }
    void codes(Code* out) const
    {
        for (int i = 0; i < 64; i += 2)
            putEntries(iq3XxsCodebook[qs[i]], iq3XxsCodebook[qs[i + 1]], rest[i / 8].signs(i / 2 % 4), out);
    }
    float scale(int j) const { return timesOdd(d.value(), rest[j].scale()) / 4; }
};

/// d * (2s + 1) * sign * m, in 3.4375 bits a weight. `qh` has a high bit for each entry.
struct Iq3S : Iq3 {
    static constexpr std::string_view name = "IQ3_S";
    static constexpr std::array<float, 16> levels{1,  3,  5,  7,  9,  11,  13,  15,
                                                  -1, -3, -5, -7, -9, -11, -13, -15};
    Half d;
    Bytes<64> qs;
    Bytes<8> qh;
    Bytes<32> signs;
    Bytes<4> scales;

    static float level(Code code) { return levels[code]; }
    std::uint32_t entry(int i) const { return iq3SCodebook[qs[i] | (fieldOf<1>(qh, i) << 8)]; }
    void codes(Code* out) const
    {
        for (int i = 0; i < 64; i += 2)
            putEntries(entry(i), entry(i + 1), signs[i / 2], out);
    }
    float scale(int j) const { return timesOdd(d.value(), fieldOf<4>(scales, j)); }
};

} // namespace

std::span<const GgufCodec> codebookCodecs()
{
    return codecsOf<Iq1S, Iq1M, Iq2Xxs, Iq2Xs, Iq2S, Iq3Xxs, Iq3S>;
}

} // namespace quantloupe::gguf_blocks
