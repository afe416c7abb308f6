// The best scales and offsets for each run alone, before they are rounded for storing.

/// Where the levels lie.
struct Grid {
    Floats scale;
    Floats offset;
};

HWY_INLINE void keepBetter(const Grid& grid, Floats error, Grid& best, Floats& least)
{
    const auto better = error < least;
    best = {hn::IfThenElse(better, grid.scale, best.scale), hn::IfThenElse(better, grid.offset, best.offset)};
    least = hn::IfThenElse(better, error, least);
}

/// Gives the values of Runs their positions on a grid.
struct Placement {
    Floats scale;
    Floats inverse;
    Floats ofMean;

    HWY_INLINE Placement(const Runs& runs, const Grid& grid)
        : scale(hn::IfThenElse(hn::Abs(grid.scale) < splat(leastScale), splat(leastScale), grid.scale)),
          inverse(splat(1) / scale), ofMean((runs.mean - grid.offset) * inverse)
    {
    }

    template <class L>
    HWY_INLINE Floats of(Floats values) const
    {
        return L::hasOffset ? (values * inverse) + ofMean : values * inverse;
    }
};

/// The weighted squared error with the nearest levels.
template <class L>
HWY_NOINLINE Floats errorOf(const L& levels, const Runs& runs, const Grid& grid)
{
    const Placement placement(runs, grid);
    Floats sum = splat(0);
#pragma GCC unroll 4
    for (int i = 0; i < runs.length; ++i) {
        const Floats miss = levels.miss(placement.of<L>(runs.values[i]));
        sum = sum + (runs.weights[i] * miss * miss);
    }
    return sum * placement.scale * placement.scale;
}

/// The least-squares grid for one choice of codes. With those codes, another scale s and offset o have the
/// error: error + spread (s - scale)^2 + the run's weight (o - offsetFor(s))^2.
struct Fit {
    Floats scale;
    Floats offset;
    Floats error;
    Floats spread;    ///< The weighted sum of (level - meanLevel)^2.
    Floats meanLevel; ///< Weighted. 0 for levels without an offset.

    HWY_INLINE Floats offsetFor(Floats other) const { return offset - (meanLevel * (other - scale)); }
    HWY_INLINE Floats errorFor(Floats other) const
    {
        return error + (spread * (other - scale) * (other - scale));
    }
};

/// Fits the codes that are nearest on `grid`. It sums misses rather than levels, as the error would otherwise
/// be the difference of two far larger numbers.
template <class L>
HWY_NOINLINE Fit fitOf(const L& levels, const Runs& runs, const Grid& grid)
{
    const Placement placement(runs, grid);
    Floats misses = splat(0);
    Floats squares = splat(0);
    Floats products = splat(0);
#pragma GCC unroll 4
    for (int i = 0; i < runs.length; ++i) {
        const Floats miss = levels.miss(placement.of<L>(runs.values[i]));
        const Floats weighted = runs.weights[i] * miss;
        if constexpr (L::hasOffset)
            misses = misses + weighted;
        squares = squares + (weighted * miss);
        products = products + (weighted * runs.values[i]);
    }
    const Floats meanMiss = L::hasOffset ? misses / runs.weight : splat(0);
    const Floats energy = runs.energy * placement.inverse * placement.inverse;
    // Keeps the spread above its own rounding error where all codes are equal.
    const Floats margin = ((energy + squares) * splat(0x1p-20F)) + splat(0x1p-60F);
    squares = squares - (misses * meanMiss);
    products = products * placement.inverse;
    const Floats slope = products - squares;
    const Floats spread = hn::Max(energy - products - slope, margin);
    const Floats growth = slope / spread;

    Fit fit;
    fit.scale = limitTo(placement.scale + (placement.scale * growth), largestValue);
    fit.error = hn::Max(squares - (growth * slope), splat(0)) * placement.scale * placement.scale;
    fit.spread = hn::Min(spread, splat(0x1p20F));
    fit.meanLevel =
        L::hasOffset ? clampTo(placement.ofMean - meanMiss, splat(0), splat(levels.highest)) : splat(0);
    fit.offset = limitTo(runs.mean - (fit.scale * fit.meanLevel), largestValue);
    return fit;
}

/// Moves a positive offset to 0, with the scale that is best there.
HWY_INLINE void forbidPositiveOffset(const Runs& runs, Fit& fit)
{
    const Floats excess = hn::Max(fit.offset, splat(0));
    const Floats share = runs.weight * excess / (fit.spread + (runs.weight * fit.meanLevel * fit.meanLevel));
    fit.scale = limitTo(fit.scale + (share * fit.meanLevel), largestValue);
    fit.offset = fit.offset - excess;
    fit.error = fit.error + (share * excess * fit.spread);
}

constexpr int shortlistSize = 4;
using Shortlist = std::array<Fit, shortlistSize>;

/// Remembers the trials with the least errors.
class Ranking {
public:
    Ranking() { m_keys.fill(hn::Set(di, std::numeric_limits<std::int32_t>::max())); }

    /// A key is an error's bits, which sort as the error does, with the trial's number in the lowest ones.
    HWY_INLINE void add(const Fit& fit)
    {
        hn::StoreU(fit.scale, df, m_scales[m_count].data());
        hn::StoreU(fit.offset, df, m_offsets[m_count].data());
        Integers key = hn::Or(hn::And(hn::BitCast(di, fit.error), hn::Set(di, 0x7FFFFFFF - (mostTrials - 1))),
                              hn::Set(di, m_count++));
        for (Integers& kept : m_keys) {
            const Integers lesser = hn::Min(kept, key);
            key = hn::Max(kept, key);
            kept = lesser;
        }
    }

    HWY_INLINE Grid operator[](int rank) const
    {
        const Integers trial = hn::And(m_keys[rank], hn::Set(di, mostTrials - 1));
        const Integers index = (trial * hn::Set(di, lanes)) + hn::Iota(di, 0);
        return {hn::GatherIndex(df, m_scales[0].data(), index),
                hn::GatherIndex(df, m_offsets[0].data(), index)};
    }

private:
    static constexpr int mostTrials = 256;
    std::array<Integers, shortlistSize> m_keys;
    std::array<std::array<float, lanes>, mostTrials> m_scales;
    std::array<std::array<float, lanes>, mostTrials> m_offsets;
    int m_count = 0;
};

template <class L>
HWY_INLINE Fit allowedFitOf(const L& levels, const Batch& batch, const Runs& runs, const Grid& grid)
{
    Fit fit = fitOf(levels, runs, grid);
    if (L::hasOffset && batch.negativeOffsets)
        forbidPositiveOffset(runs, fit);
    return fit;
}

template <class L>
void tryRanges(const L& levels, const Batch& batch, const Runs& runs, Ranking& ranking)
{
    const Steps& reaches = batch.rules.reaches;
    const Floats low = batch.negativeOffsets ? hn::Min(runs.low, splat(0)) : runs.low;
    for (int below = 0; below < reaches.count; ++below) {
        for (int above = 0; above < reaches.count; ++above) {
            const Floats scale =
                (runs.high - low) * splat(1 / (levels.highest + reaches[below] + reaches[above]));
            ranking.add(allowedFitOf(levels, batch, runs, {scale, low + (scale * splat(reaches[below]))}));
        }
    }
}

template <class L>
void tryScales(const L& levels, const Batch& batch, const Runs& runs, Ranking& ranking)
{
    const Steps& reaches = batch.rules.reaches;
    const Floats extreme = hn::IfThenElse(runs.high > hn::Neg(runs.low), runs.high, runs.low);
    for (int i = 0; i < reaches.count; ++i) {
        const float reach = reaches[i] * L::outerStep;
        ranking.add(fitOf(levels, runs, {extreme * splat(1 / (levels.lowest - reach)), splat(0)}));
        if (L::lopsided)
            ranking.add(fitOf(levels, runs, {extreme * splat(1 / (levels.highest + reach)), splat(0)}));
    }
}

/// The best few fits of each run, roughly in order.
template <class L>
Shortlist shortlistOf(const L& levels, const Batch& batch, const Runs& runs)
{
    Ranking ranking;
    if constexpr (L::hasOffset)
        tryRanges(levels, batch, runs, ranking);
    else
        tryScales(levels, batch, runs, ranking);
    Shortlist shortlist;
    for (int rank = 0; rank < shortlistSize; ++rank)
        shortlist[rank] = allowedFitOf(levels, batch, runs, ranking[rank]);
    return shortlist;
}
