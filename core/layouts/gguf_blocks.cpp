#include "core/layouts/gguf_blocks.h"

#include "core/layouts/gguf_block_parts.h"
#include "core/layouts/scaled_fp8.h"

// The types in which each element has a code of its own.

namespace quantloupe {
namespace gguf_blocks {
namespace {

/// Bit i of `bits` is the fifth of code i.
void addFifthBits(const Bytes<4>& bits, Code* __restrict codes)
{
    const auto fifths =
        std::bit_cast<Bytes<32>>(std::array{spreadBits[bits[0]] << 4, spreadBits[bits[1]] << 4,
                                            spreadBits[bits[2]] << 4, spreadBits[bits[3]] << 4});
    for (std::size_t i = 0; i < fifths.size(); ++i)
        codes[i] |= fifths[i];
}

struct NonLinear {
    static constexpr int bits = 4;
    static constexpr int run = 32;
    static constexpr std::array<float, 16> levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                                  1,    13,   25,  38,  53,  69,  89,  113};
    static float level(Code code) { return levels[code]; }
};

template <int Run>
struct SignedBytes : Uniform<8, 0, Run> {
    static float level(Code code) { return static_cast<std::int8_t>(code); }
};

struct Q80 : SignedBytes<32> {
    static constexpr std::string_view name = "Q8_0";
    Half d;
    Bytes<32> qs;

    void codes(Code* out) const { std::memcpy(out, qs.data(), qs.size()); }
    float scale(int) const { return d.value(); }
};

/// d * q, in 9 bits a weight. `s` is the block's sum, which only speeds up dot products.
struct Q81 : SignedBytes<32> {
    static constexpr std::string_view name = "Q8_1";
    Half d, s;
    Bytes<32> qs;

    void codes(Code* out) const { std::memcpy(out, qs.data(), qs.size()); }
    float scale(int) const { return d.value(); }
};

/// d * q with d in F32, in 9.125 bits a weight. `bsums` only speeds up dot products.
struct Q8K : SignedBytes<256> {
    static constexpr std::string_view name = "Q8_K";
    Bytes<4> d;
    Bytes<256> qs;
    Bytes<32> bsums;

    void codes(Code* out) const { std::memcpy(out, qs.data(), qs.size()); }
    float scale(int) const { return std::bit_cast<float>(d); }
};

/// d where an element's bit is set, and else -d, in 1.125 bits a weight.
struct Q10 : Uniform<1, 0, 128> {
    static constexpr std::string_view name = "Q1_0";
    Half d;
    Bytes<16> qs;

    static float level(Code code) { return static_cast<float>((2 * code) - 1); }
    void codes(Code* out) const
    {
        for (const std::uint8_t byte : qs)
            putCodes(spreadBits[byte], out);
    }
    float scale(int) const { return d.value(); }
};

/// d * (q - 1), in 2.25 bits a weight. A byte holds four neighbours.
struct Q20 : Uniform<2, 1, 64> {
    static constexpr std::string_view name = "Q2_0";
    Half d;
    Bytes<16> qs;

    void codes(Code* out) const { addPlane<2, 1>(qs, out); }
    float scale(int) const { return d.value(); }
};

/// d * (q - 1) with q below 3, in 1.6875 bits a weight. A byte over 256 is a fraction in base 3, whose digits
/// are the codes.
struct Tq10 : Uniform<2, 1, 256> {
    static constexpr std::string_view name = "TQ1_0";
    Bytes<32> qs;
    Bytes<16> qsEnd;
    Bytes<4> qh;
    Half d;

    /// The bytes' first digits belong to consecutive elements, their second digits to the next, and so on.
    template <std::size_t Count>
    static void putDigits(Bytes<Count> fractions, int digits, Code*& out)
    {
        for (int digit = 0; digit < digits; ++digit, out += Count) {
            for (std::size_t i = 0; i < Count; ++i) {
                const int tripled = 3 * fractions[i];
                out[i] = static_cast<Code>(tripled >> 8);
                fractions[i] = static_cast<std::uint8_t>(tripled);
            }
        }
    }
    void codes(Code* out) const
    {
        putDigits(qs, 5, out);
        putDigits(qsEnd, 5, out);
        putDigits(qh, 4, out);
    }
    float scale(int) const { return d.value(); }
};

/// d * (q - 1), in 2.0625 bits a weight.
struct Tq20 : Uniform<2, 1, 256> {
    static constexpr std::string_view name = "TQ2_0";
    Bytes<64> qs;
    Half d;

    void codes(Code* out) const { addPlane<2, 32>(qs, out); }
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

/// ggml doubles E2M1's levels and halves the scale, so it has no -0. Maps and checks are shown E2M1's own.
template <int Run>
struct DoubledE2m1 {
    static constexpr int bits = 4;
    static constexpr int run = Run;
    static constexpr float levelGain = 2;
    static constexpr std::array<float, 16> levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    static float level(Code code) { return levels[code]; }
};

/// To ggml, a scale of FF is not NaN but 2^128.
struct Mxfp4 : DoubledE2m1<32> {
    static constexpr std::string_view name = "MXFP4";
    std::uint8_t e;
    Bytes<16> qs;

    void codes(Code* out) const { addPlane<4, 16>(qs, out); }
    float scale(int) const { return e == 0 ? 0x1p-128F : decodeE8M0(e - 1U); }
    float shownScale(int j) const { return levelGain * scale(j); }
};

/// E4M3(d[j]) * E2M1(q), in 4.5 bits a weight. ggml ignores the scale's sign, and takes E4M3's two NaNs for 0
/// and 480.
struct Nvfp4 : DoubledE2m1<16> {
    static constexpr std::string_view name = "NVFP4";
    Bytes<4> d;
    Bytes<32> qs;

    void codes(Code* out) const { addPlane<4, 8>(qs, out); }
    float shownScale(int j) const
    {
        static const std::span<const float> e4m3 = fp8CodeValues(DType::F8E4M3);
        return e4m3[d[j] & 0x7F];
    }
    float scale(int j) const
    {
        if (d[j] == 0x7F)
            return 0;
        return (d[j] == 0xFF ? 480 : shownScale(j)) / levelGain;
    }
};

constexpr auto scalarCodecs = codecsOf<Q10, Q20, Q40, Q41, Q50, Q51, Q80, Q81, Q2K, Q3K, Q4K, Q5K, Q6K, Q8K,
                                       Iq4Nl, Iq4Xs, Tq10, Tq20, Mxfp4, Nvfp4>;

} // namespace
} // namespace gguf_blocks

const GgufCodec* findGgufCodec(std::string_view type)
{
    for (const auto codecs :
         {std::span<const GgufCodec>(gguf_blocks::scalarCodecs), gguf_blocks::codebookCodecs()}) {
        if (const auto codec = std::ranges::find(codecs, type, &GgufCodec::type); codec != codecs.end())
            return &*codec;
    }
    return nullptr;
}

} // namespace quantloupe
