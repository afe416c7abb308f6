// The sums of ErrorStats.

/// Originals and their decoded values are gathered here, whatever the tile shape, and summed in batches.
class ErrorSummer {
public:
    static constexpr std::int64_t batch = OctaveCounter::batch;

    // NOLINTNEXTLINE(*-member-init): the buffers are filled before they are summed.
    HWY_INLINE ErrorSummer()
        : m_signal(hn::Zero(dd)), m_noise(hn::Zero(dd)), m_product(hn::Zero(dd)),
          m_decodedEnergy(hn::Zero(dd)), m_weightedNoise(hn::Zero(dd)), m_flushed(hn::Zero(du))
    {
    }

    /// Stores may run a vector past what is meant; the next ones overwrite it.
    HWY_INLINE void store(std::int64_t at, Floats original, Floats decoded)
    {
        hn::StoreU(original, df, &m_originals[at]);
        hn::StoreU(decoded, df, &m_decoded[at]);
    }

    /// Weighs the `count` errors stored from `at` on, which are of one row from `element` on. In double, as
    /// the smallest error may have the largest weight.
    HWY_NOINLINE void weigh(std::int64_t at, std::int64_t count, const Panel& panel, std::int64_t element)
    {
        const auto cols = static_cast<std::uint32_t>(panel.extent.cols);
        const float* colWeights = panel.colWeights + (static_cast<std::uint32_t>(element) % cols);
        Doubles lowerSum = hn::Zero(dd);
        Doubles upperSum = hn::Zero(dd);
        for (std::int64_t i = 0; i < count; i += lanes) {
            Floats errors = hn::Sub(hn::LoadU(df, &m_decoded[at + i]), hn::LoadU(df, &m_originals[at + i]));
            Floats weights = hn::LoadU(df, colWeights + i);
            if (count - i < lanes) {
                errors = hn::IfThenElseZero(hn::FirstN(df, count - i), errors);
                weights = hn::IfThenElseZero(hn::FirstN(df, count - i), weights);
            }
            const Doubles lower = lowerDoubles(errors);
            const Doubles upper = upperDoubles(errors);
            lowerSum = hn::MulAdd(hn::Mul(lower, lower), lowerDoubles(weights), lowerSum);
            upperSum = hn::MulAdd(hn::Mul(upper, upper), upperDoubles(weights), upperSum);
        }
        const double rowWeight = panel.rowWeights[static_cast<std::uint32_t>(element) / cols];
        m_weightedNoise = hn::MulAdd(hn::Add(lowerSum, upperSum), hn::Set(dd, rowWeight), m_weightedNoise);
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

    HWY_INLINE double weightedNoise() const { return totalOf(m_weightedNoise); }

private:
    HWY_ALIGN std::array<float, batch + lanes> m_originals;
    HWY_ALIGN std::array<float, batch + lanes> m_decoded;
    Doubles m_signal;
    Doubles m_noise;
    Doubles m_product;
    Doubles m_decodedEnergy;
    Doubles m_weightedNoise;
    Words m_flushed;
    OctaveCounter m_octaves;
    float m_largest = 0;
};
