// Statistics of a panel's values, and of what a recipe loses of them.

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

/// Originals and their decoded values are gathered here, whatever the tile shape, and summed in batches.
class ErrorSummer {
public:
    static constexpr std::int64_t batch = OctaveCounter::batch;

    // NOLINTNEXTLINE(*-member-init): the buffers are filled before they are summed.
    HWY_INLINE ErrorSummer()
        : m_signal(hn::Zero(dd)), m_noise(hn::Zero(dd)), m_product(hn::Zero(dd)),
          m_decodedEnergy(hn::Zero(dd)), m_flushed(hn::Zero(du))
    {
    }

    /// Stores may run a vector past what is meant; the next ones overwrite it.
    HWY_INLINE void store(std::int64_t at, Floats original, Floats decoded)
    {
        hn::StoreU(original, df, &m_originals[at]);
        hn::StoreU(decoded, df, &m_decoded[at]);
    }

    HWY_NOINLINE void sumBatch()
    {
        const Floats zero = hn::Zero(df);
        Floats signal = zero;
        Floats noise = zero;
        Floats product = zero;
        Floats decodedEnergy = zero;
        Floats largest = zero;
        Words flushed = m_flushed;
        for (std::int64_t i = 0; i < batch; i += lanes) {
            const Floats x = hn::Load(df, &m_originals[i]);
            const Floats y = hn::Load(df, &m_decoded[i]);
            const Floats error = hn::Abs(hn::Sub(y, x));
            signal = hn::MulAdd(x, x, signal);
            noise = hn::MulAdd(error, error, noise);
            product = hn::MulAdd(x, y, product);
            decodedEnergy = hn::MulAdd(y, y, decodedEnergy);
            largest = hn::Max(largest, error);
            const auto isFlushed = hn::RebindMask(du, hn::And(hn::Eq(y, zero), hn::Ne(x, zero)));
            flushed = hn::Sub(flushed, hn::VecFromMask(du, isFlushed));
            hn::Store(error, df, &m_decoded[i]);
        }
        m_signal = plusLanes(m_signal, signal);
        m_noise = plusLanes(m_noise, noise);
        m_product = plusLanes(m_product, product);
        m_decodedEnergy = plusLanes(m_decodedEnergy, decodedEnergy);
        m_flushed = flushed;
        if (!hn::AllTrue(df, hn::Le(largest, splat(m_largest)))) {
            m_largest = hn::GetLane(hn::MaxOfLanes(df, largest));
            m_octaves.cover(m_largest);
        }
        m_octaves.add(m_decoded.data());
    }

    /// `pending` values have been stored since the last batch.
    HWY_NOINLINE ErrorStats finish(std::int64_t pending, std::int64_t count)
    {
        std::fill(m_originals.begin() + pending, m_originals.end(), 0.0F);
        std::fill(m_decoded.begin() + pending, m_decoded.end(), 0.0F);
        sumBatch();
        return {.count = static_cast<std::uint64_t>(count),
                .flushed = hn::GetLane(hn::SumOfLanes(du, m_flushed)),
                .signal = totalOf(m_signal),
                .noise = totalOf(m_noise),
                .product = totalOf(m_product),
                .decodedEnergy = totalOf(m_decodedEnergy),
                .maxAbsError = m_largest,
                .octaves = m_octaves.counts()};
    }

private:
    HWY_ALIGN std::array<float, batch + lanes> m_originals;
    HWY_ALIGN std::array<float, batch + lanes> m_decoded;
    Doubles m_signal;
    Doubles m_noise;
    Doubles m_product;
    Doubles m_decodedEnergy;
    Words m_flushed;
    OctaveCounter m_octaves;
    float m_largest = 0;
};

template <typename Rounding, DType Type>
HWY_NOINLINE ErrorStats measureAs(const Panel& panel, const Tiling& tiling)
{
    const Rounding rounding(tiling.recipe);
    const std::byte* data = panel.data;
    ErrorSummer summer;
    std::int64_t pending = 0;
    forEachPatch<Type>(panel, tiling, [&](const Patch& patch) HWY_ATTR {
        forEachRun(patch, panel.extent.cols,
                   [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                       const TileLanes tile = spread(patch.scales[index]);
                       while (length > 0) {
                           const std::int64_t count = std::min(length, ErrorSummer::batch - pending);
                           for (std::int64_t i = 0; i < count; i += lanes) {
                               const Floats x = loadValues<Type>(data, at + i);
                               summer.store(pending + i, x, hn::Mul(rounding.rounded(x, tile), tile.scale));
                           }
                           at += count;
                           length -= count;
                           pending += count;
                           if (pending == ErrorSummer::batch) {
                               summer.sumBatch();
                               pending = 0;
                           }
                       }
                   });
    });
    return summer.finish(pending, panel.extent.area());
}

ErrorStats measure(const Panel& panel, const Tiling& tiling)
{
    ErrorStats errors;
    withRounding(tiling.recipe.coding, panel.dtype, [&]<typename Rounding, DType Type>() HWY_ATTR {
        errors = measureAs<Rounding, Type>(panel, tiling);
    });
    return errors;
}
