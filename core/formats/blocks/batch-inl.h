// A batch's values and weights, transposed so that each run is in one lane.

/// Calibration text does not show every input, so no weight stays under this share of its block's typical
/// weight. That is the square of the mean root, which a few huge weights move far less than the mean.
constexpr float weightFloor = 0.002F;

/// As many runs as a vector has lanes.
struct Runs {
    int length;
    std::array<Floats, longestRun> values; ///< Less `mean`.
    std::array<Floats, longestRun> weights;
    Floats low;
    Floats high;
    Floats weight; ///< Their sum.
    Floats mean;   ///< Weighted. 0 for levels without an offset.
    Floats energy; ///< The weighted sum of the squares of `values`.
};

struct Batch {
    const BlockRules& rules;
    int runCount;
    int groupCount;
    /// The values were negated, and the units must be. Offsets are stored more finely the smaller they are,
    /// so they should mark the end of the range that is nearer to 0.
    bool mirrored = false;
    /// Offsets must be 0 or less, as a block's offsets share their sign.
    bool negativeOffsets = false;
    std::array<Runs, mostGroups> groups;

    Batch(const BlockRules& blockRules, const float* values, const float* weights, int count)
        : rules(blockRules), runCount(count / rules.run), groupCount((runCount + lanes - 1) / lanes)
    {
        for (int group = 0; group < groupCount; ++group) {
            Runs& runs = groups[group];
            runs.length = rules.run;
            transpose(values, group, runs.values);
            findRange(runs);
            if (weights != nullptr)
                transpose(weights, group, runs.weights);
            else
                runs.weights.fill(splat(1));
        }
        if (weights != nullptr)
            conditionWeights();
        if (rules.levels == Levels::Offset && rules.factorBits != 0)
            orient();
        for (int group = 0; group < groupCount; ++group)
            summarize(groups[group]);
    }

private:
    /// Lanes past the last run repeat it.
    void transpose(const float* from, int group, std::array<Floats, longestRun>& to) const
    {
        std::array<const float*, lanes> starts;
        for (int lane = 0; lane < lanes; ++lane)
            starts[lane] =
                from + (std::ptrdiff_t{std::min((group * lanes) + lane, runCount - 1)} * rules.run);
        for (int i = 0; i < rules.run; ++i) {
            std::array<float, lanes> column;
            for (int lane = 0; lane < lanes; ++lane)
                column[lane] = starts[lane][i];
            to[i] = hn::LoadU(df, column.data());
        }
    }

    static void findRange(Runs& runs)
    {
        Floats low = splat(largestValue);
        Floats high = splat(-largestValue);
        for (int i = 0; i < runs.length; ++i) {
            const Floats value = runs.values[i];
            runs.values[i] =
                hn::IfThenElseZero(hn::Abs(value) > splat(leastScale), limitTo(value, largestValue));
            low = hn::Min(low, runs.values[i]);
            high = hn::Max(high, runs.values[i]);
        }
        runs.low = low;
        runs.high = high;
    }

    /// Brings each block's largest weight to 1, and applies the floor. Weights that are all 0 become equal.
    void conditionWeights()
    {
        PerRun largest{};
        for (int group = 0; group < groupCount; ++group) {
            Floats most = splat(std::numeric_limits<float>::denorm_min());
            for (int i = 0; i < rules.run; ++i)
                most = hn::Max(most, groups[group].weights[i]);
            storeRuns(most, largest, group);
        }
        if (rules.factorBits != 0)
            largest.fill(*std::max_element(largest.begin(), largest.begin() + runCount));

        PerRun roots{};
        for (int group = 0; group < groupCount; ++group) {
            Floats sum = splat(0);
            for (int i = 0; i < rules.run; ++i) {
                Floats& weight = groups[group].weights[i];
                weight = hn::Max(weight / loadRuns(largest, group), splat(0x1p-40F));
                sum = sum + hn::Sqrt(weight);
            }
            storeRuns(sum / splat(static_cast<float>(rules.run)), roots, group);
        }
        if (rules.factorBits != 0)
            roots.fill(sumOf(roots, runCount) / static_cast<float>(runCount));

        for (int group = 0; group < groupCount; ++group) {
            const Floats floor = loadRuns(roots, group) * loadRuns(roots, group) * splat(weightFloor);
            for (int i = 0; i < rules.run; ++i)
                groups[group].weights[i] = hn::Max(groups[group].weights[i], floor);
        }
    }

    void orient()
    {
        float low = largestValue;
        float high = -largestValue;
        for (int group = 0; group < groupCount; ++group) {
            low = std::min(low, hn::GetLane(hn::MinOfLanes(df, groups[group].low)));
            high = std::max(high, hn::GetLane(hn::MaxOfLanes(df, groups[group].high)));
        }
        mirrored = -low > high;
        negativeOffsets = (mirrored ? -high : low) <= 0;
        for (int group = 0; mirrored && group < groupCount; ++group) {
            Runs& runs = groups[group];
            for (int i = 0; i < runs.length; ++i)
                runs.values[i] = splat(0) - runs.values[i];
            const Floats oldLow = runs.low;
            runs.low = splat(0) - runs.high;
            runs.high = splat(0) - oldLow;
        }
    }

    void summarize(Runs& runs) const
    {
        Floats weight = splat(0);
        Floats sum = splat(0);
        for (int i = 0; i < runs.length; ++i) {
            weight = weight + runs.weights[i];
            sum = sum + (runs.weights[i] * runs.values[i]);
        }
        const Floats mean = rules.levels == Levels::Offset ? sum / weight : splat(0);
        Floats energy = splat(0);
        for (int i = 0; i < runs.length; ++i) {
            runs.values[i] = runs.values[i] - mean;
            energy = energy + (runs.weights[i] * runs.values[i] * runs.values[i]);
        }
        runs.weight = weight;
        runs.mean = mean;
        runs.energy = energy;
    }
};
