// The kinds of levels. A value's position is (value - offset) / scale, and its miss is its position less the
// nearest level.

template <bool HasOffset>
struct EvenLevels {
    static constexpr bool hasOffset = HasOffset;
    static constexpr float outerStep = 1;
    float lowest;
    float highest;

    explicit EvenLevels(int codeBits)
        : lowest(HasOffset ? 0.0F : -static_cast<float>(1 << (codeBits - 1))),
          highest(lowest + static_cast<float>((1 << codeBits) - 1))
    {
    }

    HWY_INLINE Floats nearest(Floats positions) const { return nearestBetween(positions, lowest, highest); }
    HWY_INLINE Floats miss(Floats positions) const { return positions - nearest(positions); }
    HWY_INLINE Floats code(Floats positions) const { return nearest(positions) - splat(lowest); }
    HWY_INLINE float level(std::uint8_t code) const { return static_cast<float>(code) + lowest; }
};

struct TableLevels {
    static constexpr bool hasOffset = false;
    static constexpr float outerStep = 23;
    static constexpr float lowest = nonLinearLevels.front();
    static constexpr float highest = nonLinearLevels.back();

    explicit TableLevels(int) {}

    /// The nearest level has the code in the lowest bits, or the next. The straight line is within 0.5 of the
    /// code at each midpoint between two levels.
    static HWY_INLINE Integers lowerCode(Floats positions)
    {
        return shiftedBetween((positions * splat(1.0F / 14)) + splat(7.37F), 0, 14);
    }

    /// How far the level of code + Next is above the lowest.
    template <int Next>
    static HWY_INLINE Floats heightOf(Integers codes)
    {
        alignas(16) static constexpr auto heights = [] {
            std::array<std::uint8_t, 16> table{};
            for (int code = 0; code + Next < 16; ++code)
                table[code] = static_cast<std::uint8_t>(nonLinearLevels[code + Next] - nonLinearLevels[0]);
            return table;
        }();
#if HWY_TARGET == HWY_SCALAR
        return splat(heights[hn::GetLane(codes) & 15]);
#else
        // A byte whose top bit is set looks up 0.
        const Integers indices = hn::Or(codes, hn::Set(di, static_cast<std::int32_t>(0x80808000U)));
        const auto table = hn::LoadDup128(hn::Repartition<std::uint8_t, decltype(df)>(), heights.data());
        return hn::ConvertTo(df, hn::TableLookupBytesOr0(hn::BitCast(di, table), indices));
#endif
    }

    struct Misses {
        Floats lower;
        Floats upper;

        HWY_INLINE auto upperIsNearer() const { return lower > hn::Neg(upper); }
    };

    static HWY_INLINE Misses missesOf(Floats positions)
    {
        const Integers codes = lowerCode(positions);
        const Floats height = positions - splat(lowest);
        return {height - heightOf<0>(codes), height - heightOf<1>(codes)};
    }

    static HWY_INLINE Floats miss(Floats positions)
    {
        const Misses misses = missesOf(positions);
        return hn::IfThenElse(misses.upperIsNearer(), misses.upper, misses.lower);
    }

    static HWY_INLINE Floats code(Floats positions)
    {
        return (hn::BitCast(df, lowerCode(positions)) - splat(roundingShift)) +
               hn::IfThenElseZero(missesOf(positions).upperIsNearer(), splat(1));
    }

    static HWY_INLINE float level(std::uint8_t code) { return static_cast<float>(nonLinearLevels[code]); }
};
