// The least and greatest of stored values, found from their bits. Floats are a sign and a magnitude, so the
// greatest as a signed integer is the most positive, and as an unsigned one the most negative. That takes
// 16-bit types as they are, twice as many to a vector, and integer units where float ones are scarce.

template <DType Type>
using BitsOf = std::conditional_t<Type == DType::F32, std::uint32_t, std::uint16_t>;

template <DType Type>
constexpr std::int64_t storedLanes = lanes * sizeof(float) / sizeof(BitsOf<Type>);

template <DType Type>
HWY_INLINE Words loadStored(const std::byte* data, std::int64_t index)
{
    return loadBytes(du, data + (sizeof(BitsOf<Type>) * index));
}

/// The first `count` stored values, then zeros.
template <DType Type>
HWY_INLINE Words firstStored(Words stored, std::int64_t count)
{
    const hn::Repartition<BitsOf<Type>, decltype(df)> tag;
    return hn::BitCast(du, hn::IfThenElseZero(hn::FirstN(tag, count), hn::BitCast(tag, stored)));
}

template <typename Lane>
HWY_INLINE Words greaterAs(Words a, Words b)
{
    const hn::Repartition<Lane, decltype(df)> tag;
    return hn::BitCast(du, hn::Max(hn::BitCast(tag, a), hn::BitCast(tag, b)));
}

template <DType Type>
HWY_INLINE Words morePositive(Words a, Words b)
{
    return greaterAs<std::make_signed_t<BitsOf<Type>>>(a, b);
}

template <DType Type>
HWY_INLINE Words moreNegative(Words a, Words b)
{
    return greaterAs<BitsOf<Type>>(a, b);
}

/// For values of one sign.
template <DType Type>
HWY_INLINE Words nearerZero(Words a, Words b)
{
    const hn::Repartition<BitsOf<Type>, decltype(df)> tag;
    return hn::BitCast(du, hn::Min(hn::BitCast(tag, a), hn::BitCast(tag, b)));
}

/// For each word, the value that `choose` takes of those in it.
template <DType Type, typename Choose>
HWY_INLINE Floats chosenValues(Words stored, const Choose& choose)
{
    if constexpr (Type == DType::F32)
        return asFloats(stored);
    const Words chosen = hn::ShiftRight<16>(choose(stored, hn::ShiftLeft<16>(stored)));
    return Type == DType::BF16 ? asFloats(hn::ShiftLeft<16>(chosen)) : decodeFloats(f16Spec(), chosen);
}
