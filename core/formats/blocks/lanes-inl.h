// Vectors that hold one number for each of several runs.

constexpr hn::CappedTag<float, 8> df;
constexpr hn::RebindToSigned<decltype(df)> di;

using Floats = hn::Vec<decltype(df)>;
using Integers = hn::Vec<decltype(di)>;
using PerRun = std::array<float, mostRuns>;

constexpr int lanes = hn::MaxLanes(df);
constexpr int mostGroups = mostRuns / lanes;
constexpr int longestRun = 32;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float largestHalf = 65504;
constexpr float smallestHalf = 0x1p-24F;
/// No type decodes to more than this. With leastScale, it keeps every sum of squares finite.
constexpr float largestValue = 0x1p28F;
/// Stands in for smaller scales in divisions.
constexpr float leastScale = 0x1p-30F;

HWY_INLINE Floats splat(float value)
{
    return hn::Set(df, value);
}

HWY_INLINE Floats loadRuns(const PerRun& from, int group)
{
    return hn::LoadU(df, &from[static_cast<std::size_t>(group) * lanes]);
}

HWY_INLINE void storeRuns(Floats values, PerRun& to, int group)
{
    hn::StoreU(values, df, &to[static_cast<std::size_t>(group) * lanes]);
}

/// Of 8 or 16 runs.
HWY_INLINE float sumOf(const PerRun& terms, int count)
{
    std::array<float, 4> sums;
    for (int i = 0; i < 4; ++i)
        sums[i] = terms[i] + terms[i + 4];
    for (int i = 0; i < 4 && count > 8; ++i)
        sums[i] += terms[i + 8] + terms[i + 12];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

HWY_INLINE Floats clampTo(Floats values, Floats low, Floats high)
{
    return hn::Min(hn::Max(values, low), high);
}

HWY_INLINE Floats limitTo(Floats values, float size)
{
    return clampTo(values, splat(-size), splat(size));
}

/// Adding this to a number under 2^22 rounds it to a whole one, which is then in the lowest bits of the sum.
constexpr float roundingShift = 0x1.8p23F;

HWY_INLINE Integers shifted(Floats values)
{
    return hn::BitCast(di, values + splat(roundingShift));
}

/// The bits of roundingShift plus the nearest whole number from `low` to `high`. They are clamped as
/// integers, for which processors have more units.
HWY_INLINE Integers shiftedBetween(Floats values, float low, float high)
{
    return hn::Min(hn::Max(shifted(values), shifted(splat(low))), shifted(splat(high)));
}

HWY_INLINE Floats nearestBetween(Floats values, float low, float high)
{
    return hn::BitCast(df, shiftedBetween(values, low, high)) - splat(roundingShift);
}

/// The nearest finite F16 value.
HWY_INLINE Floats nearestHalf(Floats values)
{
    const Floats limited = limitTo(values, largestHalf);
    const Floats octave = hn::Max(hn::And(limited, splat(infinity)), splat(0x1p-14F));
    const Floats shift = octave * splat(0x1.8p13F);
    return (limited + shift) - shift;
}

/// The nearest finite F16 value other than 0. Adding 0 removes the sign of -0, on which the targets' Min and
/// Max disagree.
HWY_INLINE Floats nonzeroHalf(Floats values)
{
    return nearestHalf(hn::CopySign(hn::Max(hn::Abs(values), splat(smallestHalf)), values + splat(0)));
}

/// A small scale becomes the smallest F16, which keeps more of its run than 0 would.
HWY_INLINE Floats halfScale(Floats scales)
{
    return hn::IfThenElseZero(hn::Abs(scales) > splat(2 * leastScale), nonzeroHalf(scales));
}

HWY_INLINE float halfUnit(double unit)
{
    return hn::GetLane(
        nonzeroHalf(splat(static_cast<float>(std::clamp<double>(unit, -largestHalf, largestHalf)))));
}
