// For blocks of several runs: the two F16 units, and the whole factors that give each run's scale and offset.

/// Neither is ever 0.
struct Units {
    float scale = smallestHalf;
    float offset = smallestHalf;
};

/// The whole multiples of a unit that a block can store.
struct Multiples {
    Floats unit;
    Floats inverse;
    float lowest;
    float highest;

    HWY_INLINE Floats nearestFactor(Floats values) const
    {
        return nearestBetween(values * inverse, lowest, highest);
    }

    /// The factors below and above.
    HWY_INLINE std::array<Floats, 2> factorsAround(Floats values) const
    {
        const Floats below = nearestBetween((values * inverse) - splat(0.5F), lowest, highest - 1);
        return {below, below + splat(1)};
    }
};

template <class L>
class UnitSearch {
public:
    UnitSearch(const L& levels, const Batch& batch)
        : m_levels(levels), m_batch(batch),
          m_lowest(L::hasOffset ? 0.0F : -static_cast<float>(1 << (batch.rules.factorBits - 1))),
          m_highest(m_lowest + static_cast<float>((1 << batch.rules.factorBits) - 1))
    {
        for (int group = 0; group < batch.groupCount; ++group)
            m_shortlists[group] = shortlistOf(levels, batch, batch.groups[group]);
    }

    void choose(BatchChoice& choice)
    {
        m_units = likeliestUnits();
        for (int group = 0; group < m_batch.groupCount; ++group)
            roundShortlist(group);
        refitUnits();
        choice.scaleUnits.fill(m_units.scale);
        choice.offsetUnits.fill(m_units.offset);
        for (int group = 0; group < m_batch.groupCount; ++group) {
            storeRuns(m_factors[group].scale, choice.scaleFactors, group);
            storeRuns(m_factors[group].offset, choice.offsetFactors, group);
        }
    }

private:
    /// Each fit's scale is rounded both ways, as the farther factor may suit its offset or other codes
    /// better.
    static constexpr std::size_t roundings = 2 * std::size_t{shortlistSize};

    /// A fit whose scale is rounded, and whose offset is not yet.
    struct HalfRounded {
        Floats error;
        Floats offset;
    };
    using HalfRoundedFits = std::array<std::array<HalfRounded, roundings>, mostGroups>;

    /// The units to try, of which `largest` is about each of BlockRules::largestFactors times. They are moved
    /// so that `anchor`, which belongs to the run that rounding would hurt most, is a whole multiple too. A
    /// small anchor would move them too far.
    HWY_INLINE PerRun unitsFor(float largest, float anchor) const
    {
        const Steps& steps = m_batch.rules.largestFactors;
        const float share = largest == 0 ? 0 : std::abs(anchor / largest);
        const bool anchored = share > 0.3F && share < 2;
        const float whole = std::copysign(anchored ? anchor : largest, L::hasOffset ? largest : -largest);
        PerRun units{};
        for (int group = 0; group * lanes < steps.count; ++group) {
            const Floats places = hn::Iota(df, static_cast<float>(group * lanes));
            const Floats factors =
                (splat(steps.first) + (splat(steps.step()) * places)) * splat(anchored ? share : 1);
            storeRuns(nonzeroHalf(splat(whole) / nearestBetween(factors, 1, m_highest + 1)), units, group);
        }
        return units;
    }

    HWY_INLINE Multiples multiplesOf(float unit) const
    {
        return {splat(unit), splat(1 / unit), m_lowest, m_highest};
    }

    HWY_INLINE Grid gridOf(const Grid& factors, Units units) const
    {
        return {factors.scale * splat(units.scale), factors.offset * splat(units.offset)};
    }

    HWY_INLINE int placeOfLargest(const PerRun& values) const
    {
        int place = 0;
        for (int run = 1; run < m_batch.runCount; ++run)
            place = std::abs(values[run]) > std::abs(values[place]) ? run : place;
        return place;
    }

    HWY_INLINE void roundScales(float unit, HalfRoundedFits& rounded) const
    {
        const Multiples scales = multiplesOf(unit);
        for (int group = 0; group < m_batch.groupCount; ++group) {
            auto* next = rounded[group].data();
            for (const Fit& fit : m_shortlists[group]) {
                for (const Floats factor : scales.factorsAround(fit.scale))
                    *next++ = {fit.errorFor(factor * scales.unit), fit.offsetFor(factor * scales.unit)};
            }
        }
    }

    /// The block's error if each run takes the fit that rounds best, and keeps that fit's codes.
    HWY_INLINE float estimate(const HalfRoundedFits& rounded, float offsetUnit) const
    {
        const Multiples offsets = multiplesOf(offsetUnit);
        PerRun errors;
        for (int group = 0; group < m_batch.groupCount; ++group) {
            Floats least = splat(infinity);
            for (const HalfRounded& fit : rounded[group]) {
                const Floats miss = (offsets.nearestFactor(fit.offset) * offsets.unit) - fit.offset;
                least = hn::Min(least, L::hasOffset ? fit.error + (m_batch.groups[group].weight * miss * miss)
                                                    : fit.error);
            }
            storeRuns(least, errors, group);
        }
        return sumOf(errors, m_batch.runCount);
    }

    Units likeliestUnits() const
    {
        PerRun scales;
        PerRun offsets;
        PerRun spreads;
        PerRun weights;
        PerRun meanLevels;
        for (int group = 0; group < m_batch.groupCount; ++group) {
            const Fit& fit = m_shortlists[group][0];
            storeRuns(fit.scale, scales, group);
            storeRuns(fit.offset, offsets, group);
            storeRuns(fit.spread, spreads, group);
            storeRuns(fit.meanLevel, meanLevels, group);
            storeRuns(m_batch.groups[group].weight, weights, group);
        }
        const PerRun scaleUnits = unitsFor(scales[placeOfLargest(scales)], scales[placeOfLargest(spreads)]);
        const float largestOffset = offsets[placeOfLargest(offsets)];
        const int heaviest = placeOfLargest(weights);

        const int count = m_batch.rules.largestFactors.count;
        std::array<PerRun, mostRuns> offsetUnits;
        for (int i = 0; i < count; ++i) {
            const float scale =
                hn::GetLane(multiplesOf(scaleUnits[i]).nearestFactor(splat(scales[heaviest]))) *
                scaleUnits[i];
            const float offset = offsets[heaviest] - (meanLevels[heaviest] * (scale - scales[heaviest]));
            offsetUnits[i] = L::hasOffset ? unitsFor(largestOffset, offset) : PerRun{smallestHalf};
        }

        Units best;
        float least = infinity;
        HalfRoundedFits rounded;
        for (int i = 0; i < count; ++i) {
            roundScales(scaleUnits[i], rounded);
            for (int j = 0; j < (L::hasOffset ? count : 1); ++j) {
                const float error = estimate(rounded, offsetUnits[i][j]);
                best = error < least ? Units{scaleUnits[i], offsetUnits[i][j]} : best;
                least = std::min(least, error);
            }
        }
        return best;
    }

    void roundShortlist(int group)
    {
        const Multiples scales = multiplesOf(m_units.scale);
        const Multiples offsets = multiplesOf(m_units.offset);
        const Runs& runs = m_batch.groups[group];
        std::array<Grid, roundings> factors;
        std::array<Trial, roundings> trials;
        std::size_t next = 0;
        for (const Fit& fit : m_shortlists[group]) {
            for (const Floats factor : scales.factorsAround(fit.scale)) {
                factors[next] = {factor, offsets.nearestFactor(fit.offsetFor(factor * scales.unit))};
                trials[next].placement = placementOn(gridOf(factors[next], m_units), runs);
                ++next;
            }
        }
        measure(m_levels, runs, trials);
        m_factors[group] = bestOf(trials, factors);
    }

    using Trials = std::array<Trial, mostGroups>;

    /// The block's error with the chosen factors.
    float tryUnits(Units units, Trials& trials) const
    {
        PerRun errors{};
        for (int group = 0; group < m_batch.groupCount; ++group) {
            trials[group].placement = placementOn(gridOf(m_factors[group], units), m_batch.groups[group]);
            measure(m_levels, m_batch.groups[group], {&trials[group], 1});
            storeRuns(trials[group].error(), errors, group);
        }
        return sumOf(errors, m_batch.runCount);
    }

    /// The least-squares units for the present factors and codes.
    Units fittedUnits(const Trials& trials) const
    {
        // The sums of the normal equations, in the order in which they are named below.
        std::array<PerRun, 5> terms;
        for (int group = 0; group < m_batch.groupCount; ++group) {
            const Runs& runs = m_batch.groups[group];
            const Grid& factors = m_factors[group];
            const Grid grid = gridOf(factors, m_units);
            const Fit fit = fitOf(m_levels, runs, trials[group]);
            const Floats lever = fit.meanLevel * factors.scale;
            const Floats weight = L::hasOffset ? runs.weight : splat(0);
            const Floats pull = weight * (fit.offsetFor(grid.scale) - grid.offset);
            storeRuns((fit.spread * factors.scale * factors.scale) + (weight * lever * lever), terms[0],
                      group);
            storeRuns(weight * lever * factors.offset, terms[1], group);
            storeRuns(weight * factors.offset * factors.offset, terms[2], group);
            storeRuns((fit.spread * factors.scale * (fit.scale - grid.scale)) + (pull * lever), terms[3],
                      group);
            storeRuns(pull * factors.offset, terms[4], group);
        }
        std::array<double, 5> sums;
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums[i] = sumOf(terms[i], m_batch.runCount);
        const auto [scaleSquares, cross, offsetSquares, scalePull, offsetPull] = sums;
        const double coupling = offsetSquares > 0 ? cross / offsetSquares : 0;
        const double stiffness = scaleSquares - (coupling * cross);
        Units units = m_units;
        if (stiffness > scaleSquares * 0x1p-20)
            units.scale = halfUnit(units.scale + ((scalePull - (coupling * offsetPull)) / stiffness));
        if (offsetSquares > 0)
            units.offset = halfUnit(units.offset + (offsetPull / offsetSquares) -
                                    (coupling * (units.scale - m_units.scale)));
        return units;
    }

    void refitUnits()
    {
        Trials trials;
        const float before = tryUnits(m_units, trials);
        const Units units = fittedUnits(trials);
        if (tryUnits(units, trials) < before)
            m_units = units;
    }

    const L& m_levels;
    const Batch& m_batch;
    float m_lowest;  ///< Of the factors.
    float m_highest; ///< Of the factors.
    Units m_units;
    std::array<Shortlist, mostGroups> m_shortlists;
    std::array<Grid, mostGroups> m_factors;
};
