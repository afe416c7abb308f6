// The sums of ErrorStats.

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
