// The vector types, and loads from a panel.

constexpr hn::ScalableTag<float> df;
constexpr hn::RebindToUnsigned<decltype(df)> du;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr hn::Rebind<std::uint16_t, decltype(df)> d16;
constexpr hn::Rebind<std::uint8_t, decltype(df)> d8;
constexpr hn::Repartition<double, decltype(df)> dd;

using Floats = hn::Vec<decltype(df)>;
using Words = hn::Vec<decltype(du)>;
using Doubles = hn::Vec<decltype(dd)>;

constexpr std::int64_t lanes = hn::MaxLanes(df);

HWY_INLINE Words asWords(Floats values)
{
    return hn::BitCast(du, values);
}

HWY_INLINE Floats asFloats(Words bits)
{
    return hn::BitCast(df, bits);
}

HWY_INLINE Floats splat(float value)
{
    return hn::Set(df, value);
}

HWY_INLINE Words splatBits(std::uint32_t bits)
{
    return hn::Set(du, bits);
}

HWY_INLINE Floats clampTo(Floats values, Floats low, Floats high)
{
    return hn::Min(hn::Max(values, low), high);
}

/// Magnitudes compare as their bits do, and processors have more units for integers than for floats.
HWY_INLINE Floats greaterSize(Floats a, Floats b)
{
    return hn::BitCast(df, hn::Max(hn::BitCast(di, a), hn::BitCast(di, b)));
}

HWY_INLINE Floats lesserSize(Floats a, Floats b)
{
    return hn::BitCast(df, hn::Min(hn::BitCast(di, a), hn::BitCast(di, b)));
}

/// The power of two at or below each magnitude; 0 for subnormals.
HWY_INLINE Floats octaveOf(Floats values)
{
    return asFloats(hn::And(asWords(values), splatBits(f32ExponentMask)));
}

HWY_INLINE Doubles lowerDoubles(Floats values)
{
    return hn::PromoteTo(dd, hn::LowerHalf(values));
}

HWY_INLINE Doubles upperDoubles(Floats values)
{
    return hn::PromoteTo(dd, hn::UpperHalf(hn::Half<decltype(df)>(), values));
}

HWY_INLINE Doubles plusLanes(Doubles sum, Floats values)
{
    return hn::Add(sum, hn::Add(lowerDoubles(values), upperDoubles(values)));
}

HWY_INLINE double totalOf(Doubles sums)
{
    return hn::GetLane(hn::SumOfLanes(dd, sums));
}

/// Goes through bytes, as a tensor in a file may start anywhere.
template <class Tag>
HWY_INLINE hn::Vec<Tag> loadBytes(Tag tag, const std::byte* from)
{
    const hn::Repartition<std::uint8_t, Tag> bytes;
    return hn::BitCast(tag, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
}

template <class Tag>
HWY_INLINE void storeBytes(hn::Vec<Tag> values, Tag, std::byte* to)
{
    const hn::Repartition<std::uint8_t, Tag> bytes;
    hn::StoreU(hn::BitCast(bytes, values), bytes, reinterpret_cast<std::uint8_t*>(to));
}

/// As decodeFloat(), for a code in each lane.
HWY_INLINE Floats decodeFloats(const FloatSpec& spec, Words codes)
{
    const Words size = hn::And(codes, splatBits(spec.signBit() - 1));
    const auto signedSize = hn::BitCast(di, size);
    const auto maxCode = static_cast<std::int32_t>(spec.maxCode());
    const Words normal =
        hn::Add(hn::ShiftLeftSame(size, 23 - spec.mantissaBits), splatBits((127U - spec.bias) << 23));
    const Words subnormal = asWords(hn::Mul(hn::ConvertTo(df, signedSize), splat(spec.minSubnormal())));
    const auto isSubnormal = hn::Lt(signedSize, hn::Set(di, 1 << spec.mantissaBits));
    Words bits = hn::IfThenElse(hn::RebindMask(du, isSubnormal), subnormal, normal);

    auto isNotNumber = hn::RebindMask(du, hn::Gt(signedSize, hn::Set(di, maxCode)));
    if (spec.specials == FloatSpec::Specials::Ieee) {
        bits = hn::IfThenElse(isNotNumber, splatBits(f32ExponentMask), bits);
        isNotNumber = hn::RebindMask(du, hn::Gt(signedSize, hn::Set(di, maxCode + 1)));
    } else if (spec.specials == FloatSpec::Specials::Unsigned) {
        isNotNumber = hn::Eq(codes, splatBits(spec.signBit()));
    }
    const Words sign = hn::ShiftLeftSame(hn::Xor(codes, size), 31 - spec.exponentBits - spec.mantissaBits);
    return asFloats(hn::IfThenElse(isNotNumber, splatBits(f32QuietNan), hn::Or(bits, sign)));
}

/// A vector of the elements from `index` on.
template <DType Type>
HWY_INLINE Floats loadValues(const std::byte* data, std::int64_t index)
{
    if constexpr (Type == DType::F32) {
        return loadBytes(df, data + (4 * index));
    } else if constexpr (Type == DType::BF16) {
        return asFloats(hn::ShiftLeft<16>(hn::PromoteTo(du, loadBytes(d16, data + (2 * index)))));
    } else if constexpr (HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2) {
        // Without F16C, Highway's own conversion turns infinity and NaN into numbers.
        return decodeFloats(f16Spec(), hn::PromoteTo(du, loadBytes(d16, data + (2 * index))));
    } else {
        const hn::Rebind<hwy::float16_t, decltype(df)> halves;
        return hn::PromoteTo(df, hn::BitCast(halves, loadBytes(d16, data + (2 * index))));
    }
}

/// As loadValues(), with zeros after the first `count`.
template <DType Type>
HWY_INLINE Floats loadFirst(const std::byte* data, std::int64_t index, std::int64_t count)
{
    const Floats values = loadValues<Type>(data, index);
    return HWY_LIKELY(count >= lanes) ? values : hn::IfThenElseZero(hn::FirstN(df, count), values);
}

struct FloatPair {
    Floats first;
    Floats second;
};

/// Two vectors' worth of elements from `index` on, or their magnitudes, in whichever order loads fastest.
template <DType Type, bool AsSizes = false>
HWY_INLINE FloatPair loadPair(const std::byte* data, std::int64_t index)
{
    if constexpr (Type == DType::BF16) {
        const Words stored = loadBytes(du, data + (2 * index));
        const Words words = AsSizes ? hn::And(stored, splatBits(0x7FFF7FFF)) : stored;
        return {asFloats(hn::ShiftLeft<16>(words)), asFloats(hn::And(words, splatBits(0xFFFF0000)))};
    } else {
        const FloatPair pair{loadValues<Type>(data, index), loadValues<Type>(data, index + lanes)};
        return AsSizes ? FloatPair{hn::Abs(pair.first), hn::Abs(pair.second)} : pair;
    }
}

/// Calls action.operator()<dtype>() for one of the compute types.
template <typename Action>
HWY_INLINE auto withComputeType(DType dtype, const Action& action)
{
    if (dtype == DType::BF16)
        return action.template operator()<DType::BF16>();
    if (dtype == DType::F16)
        return action.template operator()<DType::F16>();
    return action.template operator()<DType::F32>();
}
