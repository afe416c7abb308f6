// The best scales and offsets for each run alone, before they are rounded for storing.

/// Where the levels lie.
struct Grid {
    Floats scale;
    Floats offset;
};

/// Gives the values of Runs their positions on a grid.
struct Placement {
    Floats scale;
    Floats inverse;
    Floats ofMean;

    template <class L>
    HWY_INLINE Floats of(Floats values) const
    {
        return L::hasOffset ? (values * inverse) + ofMean : values * inverse;
    }
};

HWY_INLINE Placement placementOn(const Grid& grid, const Runs& runs)
{
    const Floats scale =
        hn::IfThenElse(hn::Abs(grid.scale) < splat(leastScale), splat(leastScale), grid.scale);
    const Floats inverse = splat(1) / scale;
    return {scale, inverse, (runs.mean - grid.offset) * inverse};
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

/// Weighted sums over a run that is rounded to a grid. They sum misses rather than levels, as an error would
/// otherwise be the difference of two far larger numbers.
struct Trial {
    Placement placement;
    Floats misses;
    Floats squares;  ///< Of misses.
    Floats products; ///< Of misses and values.

    HWY_INLINE Floats error() const { return squares * placement.scale * placement.scale; }
};

/// Fills in the sums. This loop takes most of the time. It is kept apart from the divisions before and after
/// it, so that the processor need not wait for them.
template <class L>
HWY_NOINLINE void measure(const L levels, const Runs& runs, std::span<Trial> trials)
{
    for (Trial& trial : trials) {
        const Placement placement = trial.placement;
        Floats misses = splat(0);
        Floats squares = splat(0);
        Floats products = splat(0);
        for (int i = 0; i < runs.length; ++i) {
            const Floats miss = levels.miss(placement.of<L>(runs.values[i]));
            const Floats weighted = runs.weights[i] * miss;
            if constexpr (L::hasOffset)
                misses = misses + weighted;
            squares = squares + (weighted * miss);
            products = products + (weighted * runs.values[i]);
        }
        trial.misses = misses;
        trial.squares = squares;
        trial.products = products;
    }
}

template <class L>
HWY_INLINE Fit fitOf(const L& levels, const Runs& runs, const Trial& trial)
{
    const Placement& placement = trial.placement;
    const Floats meanMiss = L::hasOffset ? trial.misses / runs.weight : splat(0);
    const Floats energy = runs.energy * placement.inverse * placement.inverse;
    // Keeps the spread above its own rounding error where all codes are equal.
    const Floats margin = ((energy + trial.squares) * splat(0x1p-20F)) + splat(0x1p-60F);
    const Floats squares = trial.squares - (trial.misses * meanMiss);
    const Floats products = trial.products * placement.inverse;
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

/// For each run, the choice whose trial has the least error.
HWY_INLINE Grid bestOf(std::span<const Trial> trials, std::span<const Grid> choices)
{
    Grid best = choices[0];
    Floats least = trials[0].error();
    for (std::size_t i = 1; i < trials.size(); ++i) {
        const auto better = trials[i].error() < least;
        best = {hn::IfThenElse(better, choices[i].scale, best.scale),
                hn::IfThenElse(better, choices[i].offset, best.offset)};
        least = hn::Min(least, trials[i].error());
    }
    return best;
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

constexpr int shortlistSize = 3;
using Shortlist = std::array<Fit, shortlistSize>;

/// Starts the trials that BlockRules::reaches describes for levels with an offset. Returns their number.
template <class L>
int placeRanges(const L& levels, const Batch& batch, const Runs& runs, std::span<Trial> trials)
{
    const Steps& reaches = batch.rules.reaches;
    const Floats low = batch.negativeOffsets ? hn::Min(runs.low, splat(0)) : runs.low;
    int count = 0;
    for (int below = 0; below < reaches.count; ++below) {
        for (int above = 0; above < reaches.count; ++above) {
            const Floats scale = (runs.high - low) / splat(levels.highest + reaches[below] + reaches[above]);
            trials[count++].placement = placementOn({scale, low + (scale * splat(reaches[below]))}, runs);
        }
    }
    return count;
}

/// As placeRanges(), for levels without an offset.
template <class L>
int placeScales(const L& levels, const Batch& batch, const Runs& runs, std::span<Trial> trials)
{
    const Steps& reaches = batch.rules.reaches;
    const Floats extreme = hn::IfThenElse(runs.high > hn::Neg(runs.low), runs.high, runs.low);
    int count = 0;
    for (int i = 0; i < reaches.count; ++i) {
        const float reach = reaches[i] * L::outerStep;
        trials[count++].placement = placementOn({extreme / splat(levels.lowest - reach), splat(0)}, runs);
        if (batch.rules.bothSigns)
            trials[count++].placement =
                placementOn({extreme / splat(levels.highest + reach), splat(0)}, runs);
    }
    return count;
}

/// Remembers the fits with the least errors.
class Ranking {
public:
    Ranking() { m_keys.fill(hn::Set(di, std::numeric_limits<std::int32_t>::max())); }

    /// A key is an error's bits, which sort as the error does, with the fit's number in the lowest ones.
    HWY_INLINE void add(const Fit& fit)
    {
        hn::StoreU(fit.scale, df, &m_scales[static_cast<std::size_t>(m_count) * lanes]);
        hn::StoreU(fit.offset, df, &m_offsets[static_cast<std::size_t>(m_count) * lanes]);
        const Integers bits = hn::AndNot(hn::Set(di, mostTrials - 1), hn::BitCast(di, hn::Abs(fit.error)));
        Integers key = hn::Or(bits, hn::Set(di, m_count++));
        for (Integers& kept : m_keys) {
            const Integers lesser = hn::Min(kept, key);
            key = hn::Max(kept, key);
            kept = lesser;
        }
    }

    HWY_INLINE Grid operator[](int rank) const
    {
        const Integers number = hn::And(m_keys[rank], hn::Set(di, mostTrials - 1));
        const Integers index = (number * hn::Set(di, lanes)) + hn::Iota(di, 0);
        return {hn::GatherIndex(df, m_scales.data(), index), hn::GatherIndex(df, m_offsets.data(), index)};
    }

private:
    static_assert(std::has_single_bit(unsigned{mostTrials}));
    std::array<Integers, shortlistSize> m_keys;
    std::array<float, std::size_t{mostTrials} * lanes> m_scales;
    std::array<float, std::size_t{mostTrials} * lanes> m_offsets;
    int m_count = 0;
};

template <class L>
HWY_INLINE Fit allowedFitOf(const L& levels, const Batch& batch, const Runs& runs, const Trial& trial)
{
    Fit fit = fitOf(levels, runs, trial);
    if (L::hasOffset && batch.negativeOffsets)
        forbidPositiveOffset(runs, fit);
    return fit;
}

/// The best few fits of each run, roughly in order. Each is fitted once more, to the codes that it gives.
template <class L>
HWY_NOINLINE Shortlist shortlistOf(const L& levels, const Batch& batch, const Runs& runs)
{
    std::array<Trial, mostTrials> trials;
    const int count =
        L::hasOffset ? placeRanges(levels, batch, runs, trials) : placeScales(levels, batch, runs, trials);
    measure(levels, runs, std::span(trials).first(count));
    Ranking ranking;
    for (int i = 0; i < count; ++i)
        ranking.add(allowedFitOf(levels, batch, runs, trials[i]));

    for (int rank = 0; rank < shortlistSize; ++rank)
        trials[rank].placement = placementOn(ranking[rank], runs);
    measure(levels, runs, std::span(trials).first(shortlistSize));
    Shortlist shortlist;
    for (int rank = 0; rank < shortlistSize; ++rank)
        shortlist[rank] = allowedFitOf(levels, batch, runs, trials[rank]);
    return shortlist;
}
