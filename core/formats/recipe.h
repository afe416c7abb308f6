#pragma once

// The arithmetic of every scheme: from a tile's range to its scale, and from a value to its code and back.
// All backends take their scales from here, so they cannot differ.

#include "core/formats/codec.h"

namespace quantloupe {

enum class ScaleRule : std::uint8_t { Unscaled, Symmetric, Full, Asymmetric, Mx, Nvfp4, Nf4, GgmlQ8, GgmlQ4 };
inline constexpr int scaleRuleCount = static_cast<int>(ScaleRule::GgmlQ4) + 1;

enum class ScaleType : std::uint8_t { F32, BF16, F16 };

/// How a scaled value becomes a code.
enum class Coding : std::uint8_t { Float, Integer, Nf4, GgmlQ8, GgmlQ4 };

/// A scheme without its tile shape: plain data that a kernel takes by value.
struct Recipe {
    Coding coding = Coding::Float;
    ScaleRule rule = ScaleRule::Symmetric;
    ScaleType scaleType = ScaleType::F32;
    bool powerOfTwoScale = false;
    int bits = 8;
    FloatSpec spec; ///< For Coding::Float.
    float low = 0;  ///< The least value of a code, before zero point and scale.
    float high = 0; ///< The greatest.
    /// Each tile takes the candidate scale with the least squared error.
    bool searches = false;
};

/// The span of a tile's finite values, widened to hold 0.
struct Range {
    float low = 0;
    float high = 0;

    constexpr float amax() const { return greater(high, -low); }

    constexpr void include(float value)
    {
        if (isFinite(value))
            merge({value, value});
    }

    constexpr void merge(Range other)
    {
        low = lesser(other.low, low);
        high = greater(other.high, high);
    }
};

/// A tile decodes as (value of the code - zero) * scale.
struct TileScale {
    float scale = 1;
    float zero = 0;
    /// What values are divided by before rounding; multiplied by, for NF4 and ggml's types.
    float encoder = 1;
};

/// The least power of two that is not below `value`, from 2^-127 to 2^127.
QUANTLOUPE_PORTABLE constexpr float roundUpToPowerOfTwo(float value)
{
    // Adding a mantissa of all ones carries into the exponent, unless the value's own mantissa is zero.
    const float rounded = floatOf((bitsOf(lesser(value, 0x1p127F)) + 0x7FFFFFU) & f32ExponentMask);
    return value <= 0x1p-127F ? 0x1p-127F : rounded;
}

static_assert(roundUpToPowerOfTwo(4) == 4 && roundUpToPowerOfTwo(floatOf(bitsOf(4) + 1)) == 8);
static_assert(roundUpToPowerOfTwo(0) == 0x1p-127F && roundUpToPowerOfTwo(f32Max) == 0x1p127F);

/// The nearest F16 value, ties to even. `value` is not negative. Overflows to infinity.
QUANTLOUPE_PORTABLE constexpr float roundToF16(float value)
{
    // Every value from 65536 up overflows. Stopping there keeps the rounder finite.
    const float rounded =
        roundToMantissa<f16Spec().mantissaBits>(lesser(value, 65536), f16Spec().minNormal());
    return rounded > f16Spec().max ? floatOf(f32ExponentMask) : rounded;
}

static_assert(roundToF16(2049) == 2048 && roundToF16(2051) == 2052);
static_assert(roundToF16(0x1p-25F) == 0 && roundToF16(0x1.8p-25F) == f16Spec().minSubnormal());
static_assert(roundToF16(65519) == f16Spec().max && !isFinite(roundToF16(65520)));

/// span / steps as the scale's type holds it: positive and finite, and 1 for an all-zero tile.
QUANTLOUPE_PORTABLE float storedScale(float span, float steps, ScaleType type, bool powerOfTwoScale)
{
    const bool f16 = type == ScaleType::F16;
    const bool bf16 = type == ScaleType::BF16;
    const float wideLeast = bf16 ? 0x1p-133F : 0x1p-149F;
    const float wideMost = bf16 ? 0x1.FEp127F : f32Max;
    const float f16Most = powerOfTwoScale ? 32768.0F : 65504.0F;
    float scale = clamped(span / steps, f16 ? 0x1p-24F : wideLeast, f16 ? f16Most : wideMost);
    scale = powerOfTwoScale ? roundUpToPowerOfTwo(scale) : scale;
    scale = bf16 ? decodeBf16(encodeBf16(scale)) : scale;
    scale = f16 ? roundToF16(scale) : scale;
    return span == 0 ? 1 : scale;
}

/// NVFP4's scale for the whole matrix, which leaves the scales of its groups within E4M3.
QUANTLOUPE_PORTABLE float nvfp4GlobalScale(Range matrix)
{
    return storedScale(matrix.amax(), 448 * 6, ScaleType::F32, false);
}

QUANTLOUPE_PORTABLE TileScale nvfp4Scale(Range tile, Range matrix)
{
    const float global = nvfp4GlobalScale(matrix);
    // The values of E4M3 run from 2^-9 to 448, are normal from 2^-6, and have 3 bits of mantissa. The largest
    // value of E2M1, which the weights become, is 6.
    const float exact = clamped(tile.amax() / (6 * global), 0x1p-9F, 448);
    const float e4m3 = roundToMantissa<3>(exact, 0x1p-6F);
    const float scale = (tile.amax() == 0 ? 1 : e4m3) * global;
    return {scale, 0, scale == 0 ? 1 : scale};
}

/// The OCP rule: the exponent of amax less that of the format's largest value, at least -127.
QUANTLOUPE_PORTABLE TileScale mxScale(Range tile, float top)
{
    const float scale = greater(octaveOf(tile.amax()) / octaveOf(top), 0x1p-127F);
    return {scale, 0, scale};
}

/// ggml chooses codes with the reciprocal of the F32 step, and then stores the step as F16.
QUANTLOUPE_PORTABLE TileScale ggmlScale(float step, float zero)
{
    const float reciprocal = 1 / step;
    const float stored = floatOf(bitsOf(roundToF16(magnitude(step))) | (bitsOf(step) & f32SignMask));
    return {stored, zero, isFinite(reciprocal) ? reciprocal : 0};
}

/// Q4_0 scales by the first value of largest magnitude, sign and all. Where a tile holds both +amax and
/// -amax, backends pass its range through this with the one that comes first.
QUANTLOUPE_PORTABLE Range favouring(float first)
{
    return {lesser(first, 0), greater(first, 0)};
}

QUANTLOUPE_PORTABLE bool isTied(Range tile)
{
    return tile.high == -tile.low && tile.high != 0;
}

/// `matrix` is the range of the whole matrix, which only NVFP4 looks at.
QUANTLOUPE_PORTABLE TileScale tileScale(const Recipe& recipe, Range tile, Range matrix)
{
    switch (recipe.rule) {
    case ScaleRule::Unscaled:
        return {};
    case ScaleRule::Symmetric:
    case ScaleRule::Full: {
        const float steps = recipe.rule == ScaleRule::Full ? recipe.high + 0.5F : recipe.high;
        const float scale = storedScale(tile.amax(), steps, recipe.scaleType, recipe.powerOfTwoScale);
        return {scale, 0, scale};
    }
    case ScaleRule::Asymmetric: {
        // Where high - low overflows, the span and the steps are both halved, which keeps their quotient.
        const float factor = isFinite(tile.high - tile.low) ? 1 : 0.5F;
        const float span = (tile.high * factor) - (tile.low * factor);
        const float scale = storedScale(span, recipe.high * factor, recipe.scaleType, recipe.powerOfTwoScale);
        return {scale, roundToInteger(clamped(-tile.low / scale, 0, recipe.high)), scale};
    }
    case ScaleRule::Mx:
        return mxScale(tile, recipe.high);
    case ScaleRule::Nvfp4:
        return nvfp4Scale(tile, matrix);
    case ScaleRule::Nf4:
        return {magnitude(tile.amax()), 0, 1 / greater(tile.amax(), 1e-38F)};
    case ScaleRule::GgmlQ8:
        return ggmlScale(magnitude(tile.amax()) / 127, 0);
    case ScaleRule::GgmlQ4:
        return ggmlScale((tile.high >= -tile.low ? magnitude(tile.high) : tile.low) / -8, 8);
    }
    return {};
}

/// Adding this towards a value's sign and truncating rounds ties away from zero. With a whole half, the
/// float just below 0.5 would round up too.
inline constexpr float justUnderHalf = 0x1.FFFFFEp-2F;
static_assert(bitsOf(justUnderHalf) + 1 == bitsOf(0.5F));
static_assert(0.5F + justUnderHalf == 1 && justUnderHalf + justUnderHalf < 1);

/// The code of a value. Signed integers are in two's complement. NaN and infinity get the code of 0.
QUANTLOUPE_PORTABLE std::uint8_t encodeValue(const Recipe& recipe, const TileScale& tile, float value)
{
    const float x = isFinite(value) ? value : 0;
    switch (recipe.coding) {
    case Coding::Float:
        return static_cast<std::uint8_t>(encodeFloat(recipe.spec, x / tile.encoder));
    case Coding::Integer: {
        const float steps = clamped(x / tile.encoder, recipe.low - tile.zero, recipe.high - tile.zero);
        return static_cast<std::uint8_t>(static_cast<int>(roundToInteger(steps) + tile.zero));
    }
    case Coding::Nf4:
        return static_cast<std::uint8_t>(encodeNf4(x * tile.encoder));
    case Coding::GgmlQ8: {
        const float steps = x * tile.encoder;
        return static_cast<std::uint8_t>(
            static_cast<int>(steps + (steps < 0 ? -justUnderHalf : justUnderHalf)));
    }
    case Coding::GgmlQ4:
        return static_cast<std::uint8_t>(static_cast<int>(lesser((x * tile.encoder) + 8.5F, 15)));
    }
    return 0;
}

/// What a code stands for, before zero point and scale.
QUANTLOUPE_PORTABLE float codeValue(const Recipe& recipe, std::uint8_t code)
{
    if (recipe.coding == Coding::Float)
        return decodeFloat(recipe.spec, code);
    if (recipe.coding == Coding::Nf4)
        return decodeNf4(code);
    return recipe.low < 0 ? static_cast<float>(static_cast<std::int8_t>(code)) : static_cast<float>(code);
}

QUANTLOUPE_PORTABLE float decodeValue(const Recipe& recipe, const TileScale& tile, std::uint8_t code)
{
    return (codeValue(recipe, code) - tile.zero) * tile.scale;
}

} // namespace quantloupe
