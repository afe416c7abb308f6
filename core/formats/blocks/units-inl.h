// For blocks of several runs: the two F16 units, and the whole factors that give each run's scale and offset.

struct Units {
    float scale = 0;
    float offset = 0;
};

/// The whole multiples of a unit that a block can store.
struct Multiples {
    Floats unit;
    Floats inverse;
    Floats lowest;
    Floats highest;

    HWY_INLINE Floats allowed(Floats factors) const { return clampTo(factors, lowest, highest); }
    HWY_INLINE Floats nearestFactor(Floats values, float shift = 0) const
    {
        return nearestWhole(allowed(shift == 0 ? values * inverse : (values * inverse) + splat(shift)));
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
        for (int round = 0; round < 1; ++round) {
            for (int group = 0; group < m_batch.groupCount; ++group)
                tryNeighbours(group);
            refitUnits();
        }
        choice.scaleUnits.fill(m_units.scale);
        choice.offsetUnits.fill(m_units.offset);
        for (int group = 0; group < m_batch.groupCount; ++group) {
            storeRuns(m_factors[group].scale, choice.scaleFactors, group);
            storeRuns(m_factors[group].offset, choice.offsetFactors, group);
        }
    }

private:
    /// A scale is rounded both ways where there are offsets, as the offset may round better with either.
    static constexpr int roundings = L::hasOffset ? 2 : 1;
    static constexpr float shiftOf(int rounding) { return L::hasOffset ? rounding - 0.5F : 0; }

    /// A fit whose scale is rounded, and whose offset is not yet.
    struct HalfRounded {
        Floats error;
        Floats offset;
    };
    using HalfRoundedFits =
        std::array<std::array<HalfRounded, std::size_t{roundings} * shortlistSize>, mostGroups>;

    /// What the best fits of the runs ask of a unit.
    struct Demand {
        float largest = 0; ///< By size.
        float anchor = 0;  ///< That of the run which rounding would hurt most.

        /// A unit of which `largest` is about `factor` times, and `anchor` a whole multiple.
        HWY_INLINE float unitFor(float factor) const
        {
            const float unit = largest / factor;
            const float whole = unit == 0 ? 0 : ((anchor / unit) + roundingShift) - roundingShift;
            return halfUnit(std::abs(whole) >= 0.3F * std::abs(factor) ? anchor / whole : unit);
        }
    };

    HWY_INLINE Multiples multiplesOf(float unit) const
    {
        return {splat(unit), splat(unit == 0 ? 0 : 1 / unit), splat(m_lowest), splat(m_highest)};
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
                for (int rounding = 0; rounding < roundings; ++rounding) {
                    const Floats scale = scales.nearestFactor(fit.scale, shiftOf(rounding)) * scales.unit;
                    *next++ = {fit.errorFor(scale), fit.offsetFor(scale)};
                }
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
        const Demand scale{scales[placeOfLargest(scales)], scales[placeOfLargest(spreads)]};
        const float largestOffset = offsets[placeOfLargest(offsets)];
        const int heaviest = placeOfLargest(weights);

        const Steps& factors = m_batch.rules.largestFactors;
        Units best{smallestHalf, 0};
        float least = infinity;
        HalfRoundedFits rounded;
        for (int i = 0; i < factors.count; ++i) {
            const float unit = scale.unitFor(L::hasOffset ? factors[i] : -factors[i]);
            roundScales(unit, rounded);
            const float stored = hn::GetLane(multiplesOf(unit).nearestFactor(splat(scales[heaviest]))) * unit;
            const Demand offset{largestOffset,
                                offsets[heaviest] - (meanLevels[heaviest] * (stored - scales[heaviest]))};
            for (int j = 0; j < (L::hasOffset ? factors.count : 1); ++j) {
                const Units units{unit, L::hasOffset ? offset.unitFor(factors[j]) : 0};
                const float error = estimate(rounded, units.offset);
                best = error < least ? units : best;
                least = std::min(least, error);
            }
        }
        return best;
    }

    HWY_INLINE void tryFactors(int group, const Grid& factors)
    {
        keepBetter(factors, errorOf(m_levels, m_batch.groups[group], gridOf(factors, m_units)),
                   m_factors[group], m_errors[group]);
    }

    void roundShortlist(int group)
    {
        const Multiples scales = multiplesOf(m_units.scale);
        const Multiples offsets = multiplesOf(m_units.offset);
        m_factors[group] = {splat(0), splat(0)};
        m_errors[group] = splat(infinity);
        for (const Fit& fit : m_shortlists[group]) {
            for (int rounding = 0; rounding < roundings; ++rounding) {
                const Floats factor = scales.nearestFactor(fit.scale, shiftOf(rounding));
                tryFactors(group, {factor, offsets.nearestFactor(fit.offsetFor(factor * scales.unit))});
            }
        }
    }

    void tryNeighbours(int group)
    {
        const Multiples multiples = multiplesOf(1);
        const Grid centre = m_factors[group];
        constexpr int offsetSteps = L::hasOffset ? 1 : 0;
        for (int scaleStep = -1; scaleStep <= 1; ++scaleStep) {
            for (int offsetStep = -offsetSteps; offsetStep <= offsetSteps; ++offsetStep) {
                if (scaleStep != 0 || offsetStep != 0)
                    tryFactors(group,
                               {multiples.allowed(centre.scale + splat(static_cast<float>(scaleStep))),
                                multiples.allowed(centre.offset + splat(static_cast<float>(offsetStep)))});
            }
        }
    }

    /// The least-squares units for the present factors and codes.
    Units fittedUnits() const
    {
        // The error is a quadratic in the changes s and o of the units: ss s^2 + 2 so s o + oo o^2 - 2 sr s -
        // 2 or o.
        std::array<PerRun, 5> terms;
        for (int group = 0; group < m_batch.groupCount; ++group) {
            const Runs& runs = m_batch.groups[group];
            const Grid& factors = m_factors[group];
            const Grid grid = gridOf(factors, m_units);
            const Fit fit = fitOf(m_levels, runs, grid);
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
            units.scale = halfUnit(
                static_cast<float>(units.scale + ((scalePull - (coupling * offsetPull)) / stiffness)));
        if (offsetSquares > 0)
            units.offset = halfUnit(static_cast<float>(units.offset + (offsetPull / offsetSquares) -
                                                       (coupling * (units.scale - m_units.scale))));
        return units;
    }

    void refitUnits()
    {
        const Units units = fittedUnits();
        PerRun before;
        PerRun after;
        for (int group = 0; group < m_batch.groupCount; ++group) {
            storeRuns(m_errors[group], before, group);
            storeRuns(errorOf(m_levels, m_batch.groups[group], gridOf(m_factors[group], units)), after,
                      group);
        }
        if (sumOf(after, m_batch.runCount) < sumOf(before, m_batch.runCount)) {
            m_units = units;
            for (int group = 0; group < m_batch.groupCount; ++group)
                m_errors[group] = loadRuns(after, group);
        }
    }

    const L& m_levels;
    const Batch& m_batch;
    float m_lowest;  ///< Of the factors.
    float m_highest; ///< Of the factors.
    Units m_units;
    std::array<Shortlist, mostGroups> m_shortlists;
    std::array<Grid, mostGroups> m_factors;
    std::array<Floats, mostGroups> m_errors;
};
