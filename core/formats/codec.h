#pragma once

// Single values to and from their codes. The CPU reference and the CUDA kernels both compile this.

#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#define QUANTLOUPE_PORTABLE __host__ __device__ inline
#else
#define QUANTLOUPE_PORTABLE inline
#endif

namespace quantloupe {

// An F32 is a sign bit, 8 bits of exponent with a bias of 127, and 23 bits of mantissa. Without the sign,
// the bits of two floats compare as the floats do, and adding 1 to the bits gives the next float.
inline constexpr int f32MantissaBits = 23;
inline constexpr std::uint32_t f32SignMask = 0x80000000U;
inline constexpr std::uint32_t f32ExponentMask = 0x7F800000U;
inline constexpr std::uint32_t f32QuietNan = 0x7FC00000U;
inline constexpr float f32Max = 0x1.FFFFFEp127F;

QUANTLOUPE_PORTABLE constexpr std::uint32_t bitsOf(float value)
{
    return std::bit_cast<std::uint32_t>(value);
}

QUANTLOUPE_PORTABLE constexpr float floatOf(std::uint32_t bits)
{
    return std::bit_cast<float>(bits);
}

QUANTLOUPE_PORTABLE constexpr float magnitude(float value)
{
    return floatOf(bitsOf(value) & ~f32SignMask);
}

QUANTLOUPE_PORTABLE constexpr bool isFinite(float value)
{
    return (bitsOf(value) & f32ExponentMask) != f32ExponentMask;
}

QUANTLOUPE_PORTABLE constexpr bool isNan(float value)
{
    return (bitsOf(value) & ~f32SignMask) > f32ExponentMask;
}

QUANTLOUPE_PORTABLE constexpr float lesser(float a, float b)
{
    return a < b ? a : b;
}

QUANTLOUPE_PORTABLE constexpr float greater(float a, float b)
{
    return a > b ? a : b;
}

QUANTLOUPE_PORTABLE constexpr float clamped(float value, float low, float high)
{
    return lesser(greater(value, low), high);
}

/// For exponents from -126 to 127.
QUANTLOUPE_PORTABLE constexpr float powerOfTwo(int exponent)
{
    return floatOf(static_cast<std::uint32_t>(exponent + 127) << 23);
}

static_assert(powerOfTwo(-126) == 0x1p-126F && powerOfTwo(127) == 0x1p127F);

/// The greatest power of two that is not above the magnitude of `value`. It is 0 for a subnormal.
QUANTLOUPE_PORTABLE constexpr float octaveOf(float value)
{
    return floatOf(bitsOf(value) & f32ExponentMask);
}

// The functions below round by addition. The floats from 2^k to 2^(k+1) are 2^(k-23) apart. So a sum that
// lands among them is rounded to a multiple of 2^(k-23), ties to even. Subtracting the "rounder" that was
// added is exact, and leaves the rounded value. This needs IEEE arithmetic, which -ffast-math would break.

/// The floats from 2^23 to 2^24 are the integers. This one is in their middle, so that negative values work.
inline constexpr float integerRounder = 0x1.8p23F;

/// Ties to even. The magnitude of `value` is below 2^22.
QUANTLOUPE_PORTABLE constexpr float roundToInteger(float value)
{
    return (value + integerRounder) - integerRounder;
}

static_assert(floatOf(bitsOf(integerRounder) + 1) - integerRounder == 1);
static_assert(roundToInteger(2.5F) == 2 && roundToInteger(3.5F) == 4 && roundToInteger(-2.5F) == -2);

/// Rounds a magnitude to a format with `MantissaBits`, ties to even, with no check against its largest value.
/// The format's values in the octave 2^e are 2^(e - MantissaBits) apart. The floats that are as far apart
/// start at 2^(e + 23 - MantissaBits), so that is the rounder. Subnormals are as far apart as the values in
/// the octave of `minNormal`, so they share its rounder.
template <int MantissaBits>
QUANTLOUPE_PORTABLE constexpr float roundToMantissa(float size, float minNormal)
{
    constexpr auto factor = static_cast<float>(1 << (f32MantissaBits - MantissaBits));
    const float rounder = octaveOf(greater(size, minNormal)) * factor;
    return (size + rounder) - rounder;
}

// With two bits of mantissa, the values from 1 are 1.25, 1.5, 1.75 and 2. Below 1 they stay 0.25 apart.
static_assert(roundToMantissa<2>(1.125F, 1) == 1 && roundToMantissa<2>(1.375F, 1) == 1.5F);
static_assert(roundToMantissa<2>(1.9F, 1) == 2 && roundToMantissa<2>(0.2F, 1) == 0.25F);

/// A small float: a sign bit, then exponent and mantissa, with subnormals.
struct FloatSpec {
    enum class Specials : std::uint8_t {
        None,    ///< Every code is a number.
        Nan,     ///< The largest magnitude is NaN; there is no infinity.
        Ieee,    ///< The largest exponent holds infinity and NaNs.
        Unsigned ///< The code of -0 is the only NaN ("fnuz").
    };

    int exponentBits = 0;
    int mantissaBits = 0;
    int bias = 0;
    float max = 0;
    Specials specials = Specials::None;

    constexpr std::uint32_t signBit() const { return 1U << (exponentBits + mantissaBits); }
    constexpr float minNormal() const { return powerOfTwo(1 - bias); }
    constexpr float minSubnormal() const { return powerOfTwo(1 - bias - mantissaBits); }
    /// The code of `max`: its F32 bits without the extra mantissa bits, and with the format's own bias.
    /// Larger codes are infinity or NaN.
    constexpr std::uint32_t maxCode() const
    {
        return (bitsOf(max) >> (23 - mantissaBits)) -
               (static_cast<std::uint32_t>(127 - bias) << mantissaBits);
    }
};

/// The code of a magnitude, ties to even, with no check against the format's largest value.
QUANTLOUPE_PORTABLE constexpr std::uint32_t encodeMagnitude(const FloatSpec& spec, float size)
{
    // The rounder is that of roundToMantissa(). The sum's low bits count the format's steps from 0 to `size`,
    // in the step of this octave. That count includes the leading 1 of a normal value, which adds 1 to the
    // exponent field. So what remains to add is the number of octaves above the first normal one.
    const int shift = 23 - spec.mantissaBits;
    const std::uint32_t octave = bitsOf(greater(size, spec.minNormal())) & f32ExponentMask;
    const std::uint32_t rounder = octave + (static_cast<std::uint32_t>(shift) << 23);
    const std::uint32_t steps = bitsOf(size + floatOf(rounder)) - rounder;
    return steps + ((octave - bitsOf(spec.minNormal())) >> shift);
}

/// The nearest code, ties to even, saturating at ±max. A format without NaN takes it for +max.
QUANTLOUPE_PORTABLE std::uint32_t encodeFloat(const FloatSpec& spec, float value)
{
    const bool unsignedZero = spec.specials == FloatSpec::Specials::Unsigned;
    if (isNan(value))
        return unsignedZero ? spec.signBit() : spec.signBit() - 1;
    const std::uint32_t code = encodeMagnitude(spec, lesser(magnitude(value), spec.max));
    const bool negative = (bitsOf(value) & f32SignMask) != 0 && (code != 0 || !unsignedZero);
    return negative ? code | spec.signBit() : code;
}

/// Every NaN code gives the same quiet NaN.
QUANTLOUPE_PORTABLE float decodeFloat(const FloatSpec& spec, std::uint32_t code)
{
    const std::uint32_t size = code & (spec.signBit() - 1);
    const std::uint32_t sign = (code & spec.signBit()) != 0 ? f32SignMask : 0;
    if (size > spec.maxCode()) {
        const bool infinite = spec.specials == FloatSpec::Specials::Ieee && size == spec.maxCode() + 1;
        return floatOf(infinite ? sign | f32ExponentMask : f32QuietNan);
    }
    if (spec.specials == FloatSpec::Specials::Unsigned && code == spec.signBit())
        return floatOf(f32QuietNan);
    if (size >> spec.mantissaBits == 0)
        return floatOf(sign | bitsOf(static_cast<float>(size) * spec.minSubnormal()));
    return floatOf(sign | ((size << (23 - spec.mantissaBits)) + ((127U - spec.bias) << 23)));
}

QUANTLOUPE_PORTABLE constexpr FloatSpec f16Spec()
{
    return {5, 10, 15, 65504, FloatSpec::Specials::Ieee};
}

inline constexpr std::uint16_t f16QuietNan = 0x7E00;
inline constexpr std::uint16_t bf16QuietNan = 0x7FC0;

/// Ties to even; overflows to infinity.
QUANTLOUPE_PORTABLE constexpr std::uint16_t encodeF16(float value)
{
    // 65536 would be the next value after the largest, and has the code of infinity.
    const std::uint32_t code = encodeMagnitude(f16Spec(), lesser(magnitude(value), 65536));
    return isNan(value) ? f16QuietNan : static_cast<std::uint16_t>(code | ((bitsOf(value) >> 16) & 0x8000U));
}

static_assert(f16Spec().maxCode() == 0x7BFF && encodeF16(f16Spec().max) == 0x7BFF);
static_assert(encodeF16(f16Spec().minSubnormal()) == 1 && encodeF16(f16Spec().minNormal()) == 0x0400);
static_assert(encodeF16(-1) == 0xBC00 && encodeF16(f32Max) == 0x7C00);

QUANTLOUPE_PORTABLE float decodeF16(std::uint16_t code)
{
    return decodeFloat(f16Spec(), code);
}

/// Ties to even; overflows to infinity.
QUANTLOUPE_PORTABLE constexpr std::uint16_t encodeBf16(float value)
{
    // A BF16 is the upper half of an F32. Adding 0x7FFF carries into it if the lower half is past the tie.
    // Adding the upper half's last bit makes a tie carry too, if that bit is odd.
    const std::uint32_t bits = bitsOf(value);
    const std::uint32_t rounded = bits + 0x7FFFU + ((bits >> 16) & 1U);
    return isNan(value) ? bf16QuietNan : static_cast<std::uint16_t>(rounded >> 16);
}

static_assert(encodeBf16(floatOf(0x3F808000)) == 0x3F80 && encodeBf16(floatOf(0x3F818000)) == 0x3F82);
static_assert(encodeBf16(floatOf(0x3F808001)) == 0x3F81 && encodeBf16(f32Max) == 0x7F80);

QUANTLOUPE_PORTABLE float decodeBf16(std::uint16_t code)
{
    return floatOf(static_cast<std::uint32_t>(code) << 16);
}

/// 2^(code - 127). Code 0 is an F32 subnormal, and 255 is NaN.
QUANTLOUPE_PORTABLE float decodeE8M0(std::uint32_t code)
{
    if (code == 0)
        return 0x1p-127F;
    return floatOf(code == 255 ? f32QuietNan : code << 23);
}

/// The quantiles of a normal distribution that bitsandbytes rounds to.
QUANTLOUPE_PORTABLE constexpr float decodeNf4(std::uint32_t code)
{
    // Each bit of the code chooses between two values. A GPU would keep an array in slow local memory, and
    // would run a switch one case at a time.
    const auto either = [code](std::uint32_t bit, float clear, float set) {
        return (code & bit) != 0 ? set : clear;
    };
    const auto ofFour = [either](float a, float b, float c, float d) {
        return either(2, either(1, a, b), either(1, c, d));
    };
    return either(
        8,
        either(4, ofFour(-1.0F, -0.6961928009986877F, -0.5250730514526367F, -0.39491748809814453F),
               ofFour(-0.28444138169288635F, -0.18477343022823334F, -0.09105003625154495F, 0.0F)),
        either(4,
               ofFour(0.07958029955625534F, 0.16093020141124725F, 0.24611230194568634F, 0.33791524171829224F),
               ofFour(0.44070982933044434F, 0.5626170039176941F, 0.7229568362236023F, 1.0F)));
}

/// Values above this get a code above `code`.
QUANTLOUPE_PORTABLE constexpr float nf4Threshold(std::uint32_t code)
{
    return (decodeNf4(code) + decodeNf4(code + 1)) / 2;
}

/// The nearest entry; a tie goes to the lower one. The recursion makes each threshold a constant.
template <std::uint32_t Code = 0>
QUANTLOUPE_PORTABLE std::uint32_t encodeNf4(float value)
{
    if constexpr (Code == 15) {
        return 0;
    } else {
        constexpr float threshold = nf4Threshold(Code);
        return (value > threshold ? 1 : 0) + encodeNf4<Code + 1>(value);
    }
}

} // namespace quantloupe
