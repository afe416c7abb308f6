// Statistics of a panel's values.

constexpr std::int64_t summarizedAtOnce = 4 * lanes;

/// `count` is a positive multiple of that.
template <DType Type>
HWY_INLINE ValueStats summarizeVectors(const std::byte* data, std::int64_t count)
{
    // F32 lanes are emptied into doubles before they lose 1e-7 of their sum.
    constexpr std::int64_t stretch = 256 * lanes;
    Words negative = loadStored<Type>(data, 0);
    Words positive = negative;
    Words nearest = negative;
    Doubles sum = hn::Zero(dd);
    for (std::int64_t at = 0; at < count;) {
        // Several sums, as an addition must wait for the one before.
        const Floats zero = hn::Zero(df);
        FloatPair even{zero, zero};
        FloatPair odd = even;
        const auto add = [&](std::int64_t first, FloatPair& sums) HWY_ATTR {
            for (std::int64_t i = 0; i < 2 * lanes; i += storedLanes<Type>) {
                const Words stored = loadStored<Type>(data, first + i);
                negative = moreNegative<Type>(negative, stored);
                positive = morePositive<Type>(positive, stored);
                nearest = nearerZero<Type>(nearest, stored);
            }
            const FloatPair x = loadPair<Type>(data, first);
            sums = {hn::MulAdd(x.first, x.first, sums.first), hn::MulAdd(x.second, x.second, sums.second)};
        };
        for (const std::int64_t end = std::min(at + stretch, count); at < end; at += summarizedAtOnce) {
            add(at, even);
            add(at + (2 * lanes), odd);
        }
        sum = plusLanes(sum, hn::Add(hn::Add(even.first, even.second), hn::Add(odd.first, odd.second)));
    }
    // In a lane of one sign, the value nearest zero is the other extreme.
    const Floats inner = chosenValues<Type>(nearest, nearerZero<Type>);
    const Floats low = hn::Min(chosenValues<Type>(negative, moreNegative<Type>), inner);
    const Floats high = hn::Max(chosenValues<Type>(positive, morePositive<Type>), inner);
    return {static_cast<std::uint64_t>(count), 0, hn::GetLane(hn::MinOfLanes(df, low)) + 0.0F,
            hn::GetLane(hn::MaxOfLanes(df, high)) + 0.0F, totalOf(sum)};
}

template <DType Type>
ValueStats summarizeAs(const Panel& panel)
{
    const std::int64_t count = panel.extent.area();
    const std::int64_t whole = count - (count % summarizedAtOnce);
    ValueStats stats = whole > 0 ? summarizeVectors<Type>(panel.data, whole) : ValueStats{};

    std::array<float, summarizedAtOnce> rest{};
    widenScalar(Type, panel.data + byteCount(Type, whole), count - whole, rest.data());
    for (std::int64_t i = 0; i < count - whole; ++i)
        stats.add(rest[i]);
    return stats;
}

ValueStats summarize(const Panel& panel)
{
    return withComputeType(panel.dtype, [&]<DType Type>() HWY_ATTR { return summarizeAs<Type>(panel); });
}
