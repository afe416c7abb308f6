// FP8's errors on BF16 values, looked up instead of computed. Only AVX-512 can look up 128 entries quickly.
//
// Within FP8's normal range, doubling a value doubles its error exactly. So a tile needs only the errors of
// BF16's 128 mantissas. A stretch of values with any outside that range is rounded in the usual way.

#if HWY_TARGET == HWY_AVX3

constexpr hn::Repartition<std::uint16_t, decltype(df)> dh;
using Halves = hn::Vec<decltype(dh)>;

/// The errors of one tile.
class ErrorTable {
public:
    HWY_INLINE void fill(const Recipe& recipe, const TileScale& scale)
    {
        // Under a smaller scale, an error could be subnormal in F32. No size then counts as covered.
        const bool isUsable = scale.encoder >= 0x1p-60F && scale.encoder <= 0x1p60F;
        m_least = isUsable ? upperHalfOf(scale.encoder * recipe.spec.minNormal()) + 1 : 0xFFFF;
        m_most = upperHalfOf(scale.encoder * recipe.spec.max) + 1;

        // These sizes are scaled to between 1/2 and 2, which is normal in every FP8 format.
        const Words octave = asWords(octaveOf(splat(scale.encoder)));
        const FloatRounding rounding(recipe);
        const TileLanes tile = spread(scale);
        for (std::uint32_t first = 0; first < mantissas; first += lanes) {
            const Floats size = asFloats(hn::Or(octave, hn::ShiftLeft<16>(hn::Iota(du, first))));
            const Words error = asWords(hn::Sub(hn::Mul(rounding.roundedSize(size, tile), tile.scale), size));
            const Words step = hn::ShiftRight<16>(hn::Sub(error, asWords(size)));
            hn::Store(hn::TruncateTo(d16, hn::IfThenZeroElse(hn::Eq(error, hn::Zero(du)), step)), d16,
                      &m_upperSteps[first]);
            hn::Store(hn::TruncateTo(d16, error), d16, &m_lowerHalves[first]);
        }
    }

    HWY_INLINE bool covers(Halves least, Halves most) const
    {
        return hn::AllFalse(dh,
                            hn::Or(hn::Lt(least, hn::Set(dh, m_least)), hn::Gt(most, hn::Set(dh, m_most))));
    }

    /// The decoded size less the size itself, in the order of joined().
    HWY_INLINE FloatPair errorsOf(Halves sizes) const
    {
        const Halves steps = lookUp(m_upperSteps, sizes);
        return joined(lookUp(m_lowerHalves, sizes),
                      hn::IfThenElseZero(hn::Ne(steps, hn::Zero(dh)), hn::Add(sizes, steps)));
    }

    /// The floats that have these halves, in an order of their own.
    static HWY_INLINE FloatPair joined(Halves lower, Halves upper)
    {
        return {hn::BitCast(df, hn::InterleaveLower(dh, lower, upper)),
                hn::BitCast(df, hn::InterleaveUpper(dh, lower, upper))};
    }

private:
    static constexpr std::uint32_t mantissas = 128;
    using Entries = std::array<std::uint16_t, mantissas>;

    static std::uint16_t upperHalfOf(float value) { return bitsOf(value) >> 16; }

    /// Each permutation takes 64 entries, and leaves the index in the lanes that the other one fills.
    static HWY_INLINE Halves lookUp(const Entries& entries, Halves sizes)
    {
        const auto quarter = [&](std::size_t index)
                                 HWY_ATTR { return hn::Load(dh, &entries[32 * index]).raw; };
        const auto isHigh = hn::TestBit(sizes, hn::Set(dh, 64));
        const __m512i high = _mm512_mask2_permutex2var_epi16(quarter(2), sizes.raw, isHigh.raw, quarter(3));
        return Halves{_mm512_mask2_permutex2var_epi16(quarter(0), high, hn::Not(isHigh).raw, quarter(1))};
    }

    /// What turns a size's bits into the upper half of its error's bits. 0 stands for no error.
    HWY_ALIGN Entries m_upperSteps;
    HWY_ALIGN Entries m_lowerHalves;
    std::uint16_t m_least; ///< The bits of the least and greatest sizes that the table covers.
    std::uint16_t m_most;
};

/// As ErrorSummer, for the values that a table covers. None of them is flushed to zero.
class TableSummer {
public:
    static constexpr std::int64_t stretch = 8 * lanes;

    /// A table takes as long to fill as a few hundred values take to round.
    static bool suits(const QuantizeTask& task)
    {
        const Extent tile = task.tiling.tile.clippedTo(task.panel.extent);
        return task.panel.dtype == DType::BF16 && task.tiling.recipe.coding == Coding::Float &&
               task.tiling.recipe.bits == 8 && tile.cols >= stretch && tile.area() >= 1024;
    }

    // NOLINTNEXTLINE(*-member-init): the buffer is filled before it is counted.
    HWY_INLINE TableSummer() : m_lanes(noSums()), m_noise(hn::Zero(dd)), m_signal(m_noise), m_drift(m_noise)
    {
    }

    /// Adds `stretch` values, unless the table does not cover them all.
    HWY_INLINE bool add(const std::byte* values, const ErrorTable& table)
    {
        std::array<Halves, stretch / (2 * lanes)> sizes; // NOLINT(*-member-init)
        for (std::size_t i = 0; i < sizes.size(); ++i)
            sizes[i] = hn::And(loadBytes(dh, values + (i * sizeof(Halves))), hn::Set(dh, 0x7FFF));
        if (!table.covers(hn::Min(hn::Min(sizes[0], sizes[1]), hn::Min(sizes[2], sizes[3])),
                          hn::Max(hn::Max(sizes[0], sizes[1]), hn::Max(sizes[2], sizes[3])))) {
            return false;
        }
        // From zero, so that the additions of one stretch need not wait for those of the last.
        Sums sums = noSums();
        float* next = &m_errors[m_pending];
        const auto include = [&](Floats size, Floats error) HWY_ATTR {
            sums = {hn::MulAdd(error, error, sums.noise), hn::MulAdd(size, size, sums.signal),
                    hn::MulAdd(size, error, sums.drift), greaterMagnitude(sums.largest, error)};
            hn::Store(error, df, next);
            next += lanes;
        };
        for (const Halves halves : sizes) {
            const FloatPair size = ErrorTable::joined(hn::Zero(dh), halves);
            const FloatPair error = table.errorsOf(halves);
            include(size.first, error.first);
            include(size.second, error.second);
        }
        m_lanes = {hn::Add(m_lanes.noise, sums.noise), hn::Add(m_lanes.signal, sums.signal),
                   hn::Add(m_lanes.drift, sums.drift), greaterSize(m_lanes.largest, sums.largest)};
        m_pending += stretch;
        if (m_pending == OctaveCounter::batch)
            endBatch();
        return true;
    }

    /// The count and the signal are the caller's.
    HWY_NOINLINE ErrorStats finish()
    {
        std::fill(m_errors.begin() + m_pending, m_errors.end(), 0.0F);
        endBatch();
        const double noise = totalOf(m_noise);
        const double product = totalOf(m_signal) + totalOf(m_drift);
        return {.noise = noise,
                .product = product,
                .decodedEnergy = product + totalOf(m_drift) + noise,
                .maxAbsError = m_octaves.largest(),
                .octaves = m_octaves.counts()};
    }

private:
    struct Sums {
        Floats noise;
        Floats signal;
        Floats drift; ///< Of each size times its error.
        Floats largest;
    };

    static HWY_INLINE Sums noSums() { return {hn::Zero(df), hn::Zero(df), hn::Zero(df), hn::Zero(df)}; }

    /// The result has no sign.
    static HWY_INLINE Floats greaterMagnitude(Floats a, Floats b)
    {
        return Floats{_mm512_range_ps(a.raw, b.raw, 0b1011)};
    }

    HWY_NOINLINE void endBatch()
    {
        m_noise = plusLanes(m_noise, m_lanes.noise);
        m_signal = plusLanes(m_signal, m_lanes.signal);
        m_drift = plusLanes(m_drift, m_lanes.drift);
        m_octaves.add(m_errors.data(), m_lanes.largest);
        m_lanes = noSums();
        m_pending = 0;
    }

    HWY_ALIGN std::array<float, OctaveCounter::batch> m_errors;
    Sums m_lanes;
    Doubles m_noise;
    Doubles m_signal;
    Doubles m_drift;
    OctaveCounter m_octaves;
    std::int64_t m_pending = 0;
};

/// As measurePatch(), which is left only what the tables do not cover.
HWY_NOINLINE std::int64_t measurePatchByTables(const QuantizeTask& task, const Patch& patch,
                                               TableSummer& tableSummer, ErrorSummer& summer,
                                               std::int64_t pending)
{
    std::array<ErrorTable, patchTiles> tables; // NOLINT(*-member-init)
    for (std::int64_t index = 0; index < patch.tiles.area(); ++index)
        tables[index].fill(task.tiling.recipe, patch.scales[index]);

    const std::byte* data = task.panel.data;
    const auto visit = [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
        for (const std::int64_t end = at + length; at < end; at += TableSummer::stretch) {
            const std::int64_t count = std::min(end - at, TableSummer::stretch);
            if (HWY_LIKELY(count == TableSummer::stretch && tableSummer.add(data + (2 * at), tables[index])))
                continue;
            pending = measureRun<FloatRounding, DType::BF16>(FloatRounding(task.tiling.recipe), data, at,
                                                             count, patch.scales[index], summer, pending);
        }
    };
    forEachRun(patch, task.panel.extent.cols, visit);
    return pending;
}

#endif
