// encodeValue() and decodeValue() for vectors of finite values: one class for each Coding.
// `rounded` gives a code's value less the zero point, to be multiplied by the scale. A class that
// `roundsSizes` treats both signs alike, and has a faster `roundedSize` for magnitudes.

/// A tile's TileScale, in every lane.
struct TileLanes {
    Floats scale;
    Floats zero;
    Floats encoder;
};

HWY_INLINE TileLanes spread(const TileScale& tile)
{
    return {splat(tile.scale), splat(tile.zero), splat(tile.encoder)};
}

/// Words whose low bytes are these small integers, in two's complement. ConvertTo() takes five operations.
HWY_INLINE Words inLowBytes(Floats integers)
{
    return asWords(hn::Add(integers, splat(integerRounder)));
}

class FloatRounding {
public:
    static constexpr bool roundsSizes = true;

    explicit FloatRounding(const Recipe& recipe)
        : m_max(splat(recipe.spec.max)), m_leastAnchor(splat(1.5F * recipe.spec.minNormal())),
          m_lift(splat(powerOfTwo(23 - recipe.spec.mantissaBits))), m_spec(recipe.spec)
    {
    }

    /// Lifted, the anchor's last bit is worth one step of the format, so taking the value from it rounds the
    /// value. At a tie that bit is 0, which makes ties go to even. Subnormals anchor in the middle of the
    /// first octave, whose step they share. The products are exact, so they give the same bits fused or not.
    HWY_INLINE Floats roundedSize(Floats size, const TileLanes& tile) const
    {
        const Floats steps = lesserSize(hn::Div(size, tile.encoder), m_max);
        const Floats anchor = greaterSize(steps, m_leastAnchor);
        return hn::MulSub(anchor, m_lift, hn::MulSub(anchor, m_lift, steps));
    }

    HWY_INLINE Floats rounded(Floats x, const TileLanes& tile) const
    {
        return hn::CopySignToAbs(roundedSize(hn::Abs(x), tile), x);
    }

    HWY_INLINE Words codes(Floats x, const TileLanes& tile) const
    {
        const Words sizes = encodeMagnitudes(m_spec, hn::Min(hn::Abs(hn::Div(x, tile.encoder)), m_max));
        const Words sign =
            hn::ShiftLeftSame(hn::ShiftRight<31>(asWords(x)), m_spec.exponentBits + m_spec.mantissaBits);
        if (m_spec.specials == FloatSpec::Specials::Unsigned)
            return hn::IfThenZeroElse(hn::Eq(sizes, hn::Zero(du)), hn::Or(sizes, sign));
        return hn::Or(sizes, sign);
    }

private:
    Floats m_max;
    Floats m_leastAnchor;
    Floats m_lift;
    FloatSpec m_spec;
};

class IntegerRounding {
public:
    static constexpr bool roundsSizes = false;

    explicit IntegerRounding(const Recipe& recipe) : m_low(splat(recipe.low)), m_high(splat(recipe.high)) {}

    HWY_INLINE Floats rounded(Floats x, const TileLanes& tile) const
    {
        const Floats steps =
            clampTo(hn::Div(x, tile.encoder), hn::Sub(m_low, tile.zero), hn::Sub(m_high, tile.zero));
        return hn::Sub(hn::Add(steps, splat(integerRounder)), splat(integerRounder));
    }

    HWY_INLINE Words codes(Floats x, const TileLanes& tile) const
    {
        return inLowBytes(hn::Add(rounded(x, tile), tile.zero));
    }

private:
    Floats m_low;
    Floats m_high;
};

class Nf4Rounding {
public:
    static constexpr bool roundsSizes = false;

    explicit Nf4Rounding(const Recipe&) {}

    static HWY_INLINE Floats rounded(Floats x, const TileLanes& tile)
    {
        return entry<0, 16, false>(hn::Mul(x, tile.encoder));
    }

    static HWY_INLINE Words codes(Floats x, const TileLanes& tile)
    {
        return inLowBytes(entry<0, 16, true>(hn::Mul(x, tile.encoder)));
    }

private:
    /// The nearest of `Count` table entries, or its index.
    template <std::uint32_t First, std::uint32_t Count, bool WantIndex>
    static HWY_INLINE Floats entry(Floats steps)
    {
        if constexpr (Count == 1) {
            return splat(WantIndex ? static_cast<float>(First) : decodeNf4(First));
        } else {
            constexpr std::uint32_t half = Count / 2;
            constexpr float threshold = nf4Threshold(First + half - 1);
            return hn::IfThenElse(hn::Gt(steps, splat(threshold)),
                                  entry<First + half, half, WantIndex>(steps),
                                  entry<First, half, WantIndex>(steps));
        }
    }
};

class GgmlQ8Rounding {
public:
    static constexpr bool roundsSizes = false;

    explicit GgmlQ8Rounding(const Recipe&) {}

    static HWY_INLINE Floats rounded(Floats x, const TileLanes& tile) { return hn::Trunc(shifted(x, tile)); }
    static HWY_INLINE Words codes(Floats x, const TileLanes& tile)
    {
        return inLowBytes(hn::Trunc(shifted(x, tile)));
    }

private:
    static HWY_INLINE Floats shifted(Floats x, const TileLanes& tile)
    {
        const Floats steps = hn::Mul(x, tile.encoder);
        return hn::Add(steps, hn::CopySignToAbs(splat(justUnderHalf), steps));
    }
};

class GgmlQ4Rounding {
public:
    static constexpr bool roundsSizes = false;

    explicit GgmlQ4Rounding(const Recipe&) {}

    static HWY_INLINE Floats rounded(Floats x, const TileLanes& tile)
    {
        return hn::Sub(hn::Trunc(shifted(x, tile)), tile.zero);
    }

    static HWY_INLINE Words codes(Floats x, const TileLanes& tile)
    {
        return inLowBytes(hn::Trunc(shifted(x, tile)));
    }

private:
    static HWY_INLINE Floats shifted(Floats x, const TileLanes& tile)
    {
        return hn::Min(hn::Add(hn::Mul(x, tile.encoder), splat(8.5F)), splat(15));
    }
};

/// Calls action.operator()<Rounding, dtype>().
template <typename Action>
HWY_INLINE void withRounding(Coding coding, DType dtype, const Action& action)
{
    withComputeType(dtype, [&]<DType Type>() HWY_ATTR {
        switch (coding) {
        case Coding::Float:
            return action.template operator()<FloatRounding, Type>();
        case Coding::Integer:
            return action.template operator()<IntegerRounding, Type>();
        case Coding::Nf4:
            return action.template operator()<Nf4Rounding, Type>();
        case Coding::GgmlQ8:
            return action.template operator()<GgmlQ8Rounding, Type>();
        case Coding::GgmlQ4:
            return action.template operator()<GgmlQ4Rounding, Type>();
        }
    });
}
