// Statistics of a panel's values.

template <DType Type>
ValueStats summarizeAs(const Panel& panel)
{
    // F32 lanes are emptied into doubles before they lose 1e-7 of their sum.
    constexpr std::int64_t stretch = 128 * lanes;
    const std::int64_t count = panel.extent.area();
    const std::int64_t paired = count - (count % (2 * lanes));
    const std::byte* data = panel.data;
    ValueStats stats;
    Floats low = splat(stats.min);
    Floats high = splat(stats.max);
    Doubles sum = hn::Zero(dd);
    for (std::int64_t at = 0; at < paired;) {
        Floats even = hn::Zero(df);
        Floats odd = hn::Zero(df);
        for (const std::int64_t end = std::min(at + stretch, paired); at < end; at += 2 * lanes) {
            const Floats first = loadValues<Type>(data, at);
            const Floats second = loadValues<Type>(data, at + lanes);
            low = hn::Min(low, hn::Min(first, second));
            high = hn::Max(high, hn::Max(first, second));
            even = hn::MulAdd(first, first, even);
            odd = hn::MulAdd(second, second, odd);
        }
        sum = plusLanes(sum, hn::Add(even, odd));
    }
    stats = {static_cast<std::uint64_t>(paired), 0, hn::GetLane(hn::MinOfLanes(df, low)) + 0.0F,
             hn::GetLane(hn::MaxOfLanes(df, high)) + 0.0F, totalOf(sum)};

    std::array<float, 2 * lanes> rest{};
    widenScalar(Type, data + byteCount(Type, paired), count - paired, rest.data());
    for (std::int64_t i = 0; i < count - paired; ++i)
        stats.add(rest[i]);
    return stats;
}

ValueStats summarize(const Panel& panel)
{
    return withComputeType(panel.dtype, [&]<DType Type>() HWY_ATTR { return summarizeAs<Type>(panel); });
}
