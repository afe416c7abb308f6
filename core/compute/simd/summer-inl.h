// The sums of ErrorStats.

/// Originals and their decoded values are gathered here, whatever the tile shape, and summed in batches. One
/// loop that both rounded and summed would be slower: too much would wait for its divisions.
class ErrorSummer {
public:
    static constexpr std::int64_t batch = OctaveCounter::batch;

    // NOLINTNEXTLINE(*-member-init): the buffers are filled before they are summed.
    HWY_INLINE ErrorSummer()
        : m_noise(hn::Zero(dd)), m_product(m_noise), m_decodedEnergy(m_noise), m_flushed(hn::Zero(du))
    {
    }

    /// `at` is a multiple of `lanes`.
    HWY_INLINE void store(std::int64_t at, Floats original, Floats decoded)
    {
        hn::Store(original, df, &m_originals[at]);
        hn::Store(decoded, df, &m_decoded[at]);
    }

    /// With `AreSizes`, no stored value has its sign bit set.
    template <bool AreSizes = false>
    HWY_NOINLINE void sumBatch(std::int64_t count = batch)
    {
        // Two of each sum, as an addition must wait for the one before.
        const Floats zero = hn::Zero(df);
        Sums even{zero, zero, zero};
        Sums odd = even;
        Floats largest = zero;
        auto flushed = hn::BitCast(di, m_flushed);
        const auto add = [&](std::int64_t at, Sums& sums) HWY_ATTR {
            const Floats x = hn::Load(df, &m_originals[at]);
            const Floats y = hn::Load(df, &m_decoded[at]);
            const Floats error = hn::Abs(hn::Sub(y, x));
            sums = {hn::MulAdd(error, error, sums.noise), hn::MulAdd(x, y, sums.product),
                    hn::MulAdd(y, y, sums.decodedEnergy)};
            largest = greaterSize(largest, error);
            // As integers, |y| < min(error, 1) says that y is 0 and x is not.
            const auto size = hn::BitCast(di, AreSizes ? y : hn::Abs(y));
            const auto isFlushed = hn::Lt(size, hn::Min(hn::BitCast(di, error), hn::Set(di, 1)));
            flushed = hn::Sub(flushed, hn::VecFromMask(di, isFlushed));
            hn::Store(error, df, &m_decoded[at]);
        };
        for (std::int64_t at = 0; at < count; at += 2 * lanes) {
            add(at, even);
            add(at + lanes, odd);
        }
        m_noise = plusLanes(m_noise, hn::Add(even.noise, odd.noise));
        m_product = plusLanes(m_product, hn::Add(even.product, odd.product));
        m_decodedEnergy = plusLanes(m_decodedEnergy, hn::Add(even.decodedEnergy, odd.decodedEnergy));
        m_flushed = hn::BitCast(du, flushed);
        m_octaves.add(m_decoded.data(), largest);
    }

    /// `pending` values have been stored since the last batch. The count and the signal are the caller's.
    HWY_NOINLINE ErrorStats finish(std::int64_t pending)
    {
        if (pending > 0) {
            std::fill(m_decoded.begin() + pending, m_decoded.end(), 0.0F);
            hn::Store(hn::Zero(df), df, &m_originals[pending]);
            sumBatch(pending);
        }
        return {.flushed = hn::GetLane(hn::SumOfLanes(du, m_flushed)),
                .noise = totalOf(m_noise),
                .product = totalOf(m_product),
                .decodedEnergy = totalOf(m_decodedEnergy),
                .maxAbsError = m_octaves.largest(),
                .octaves = m_octaves.counts()};
    }

private:
    struct Sums {
        Floats noise;
        Floats product;
        Floats decodedEnergy;
    };

    HWY_ALIGN std::array<float, batch> m_originals;
    Doubles m_noise;
    Doubles m_product;
    Doubles m_decodedEnergy;
    Words m_flushed;
    HWY_ALIGN std::array<float, batch> m_decoded; ///< Then their errors.
    OctaveCounter m_octaves;
};
