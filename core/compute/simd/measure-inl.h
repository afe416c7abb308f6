// What a rounding loses: in a panel, by the weights of an importance file, and in each tile.

/// Takes and returns how many values the summer has yet to sum. A run's last vector is filled up with zeros,
/// which every rounding keeps exactly.
template <typename Rounding, DType Type>
HWY_INLINE std::int64_t measureRun(const Rounding& rounding, const std::byte* data, std::int64_t at,
                                   std::int64_t length, const TileScale& scale, ErrorSummer& summer,
                                   std::int64_t pending)
{
    constexpr bool bySize = Rounding::roundsSizes;
    const TileLanes tile = spread(scale);
    const auto add = [&](Floats x) HWY_ATTR {
        Floats rounded;
        if constexpr (bySize)
            rounded = rounding.roundedSize(x, tile);
        else
            rounded = rounding.rounded(x, tile);
        summer.store(pending, x, hn::Mul(rounded, tile.scale));
        pending += lanes;
    };
    for (const std::int64_t end = at + length; at < end;) {
        const std::int64_t stop = std::min(end, at + ErrorSummer::batch - pending);
        for (; at + (2 * lanes) <= stop; at += 2 * lanes) {
            const auto [first, second] = loadPair<Type, bySize>(data, at);
            add(first);
            add(second);
        }
        for (; at < stop; at += lanes) {
            const Floats x = loadFirst<Type>(data, at, stop - at);
            add(bySize ? hn::Abs(x) : x);
        }
        if (pending == ErrorSummer::batch) {
            summer.sumBatch<bySize>();
            pending = 0;
        }
    }
    return pending;
}

/// As measureRun(), for each run of a patch.
template <typename Rounding, DType Type>
HWY_NOINLINE std::int64_t measurePatch(const QuantizeTask& task, const Patch& patch, ErrorSummer& summer,
                                       std::int64_t pending)
{
    const Rounding rounding(task.tiling.recipe);
    const std::byte* data = task.panel.data;
    forEachRun(patch, task.panel.extent.cols,
               [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                   pending = measureRun<Rounding, Type>(rounding, data, at, length, patch.scales[index],
                                                        summer, pending);
               });
    return pending;
}

/// As measurePatch(), where hasTileForEachElement().
template <typename Rounding, DType Type>
HWY_NOINLINE std::int64_t measureColumn(const QuantizeTask& task, const Patch& patch, ErrorSummer& summer,
                                        std::int64_t pending)
{
    static_assert(sizeof(TileScale) == 3 * sizeof(float));
    const Rounding rounding(task.tiling.recipe);
    for (std::int64_t i = 0; i < patch.elements.rows; i += lanes) {
        const std::int64_t count = patch.elements.rows - i;
        TileLanes tile;
        hn::LoadInterleaved3(df, &patch.scales[i].scale, tile.scale, tile.zero, tile.encoder);
        const Floats x = loadFirst<Type>(task.panel.data, patch.elements.row + i, count);
        const Floats y =
            hn::IfThenElseZero(hn::FirstN(df, count), hn::Mul(rounding.rounded(x, tile), tile.scale));
        summer.store(pending, x, y);
        pending += lanes;
        if (pending == ErrorSummer::batch) {
            summer.sumBatch();
            pending = 0;
        }
    }
    return pending;
}

/// No rounding decodes a value to much over twice its size, so nothing cancels in this.
HWY_INLINE double signalOf(const ErrorStats& errors)
{
    return errors.noise + ((2 * errors.product) - errors.decodedEnergy);
}

/// In double, as the smallest error may have the largest weight.
template <typename Rounding, DType Type>
HWY_NOINLINE double weighPatch(const QuantizeTask& task, const Patch& patch)
{
    const Rounding rounding(task.tiling.recipe);
    const Panel& panel = task.panel;
    const auto cols = static_cast<std::uint32_t>(panel.extent.cols);
    Doubles total = hn::Zero(dd);
    forEachRun<false>(patch, cols, [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
        const TileLanes tile = spread(patch.scales[index]);
        const std::uint32_t row = static_cast<std::uint32_t>(at) / cols;
        const auto* colWeights = reinterpret_cast<const std::byte*>(panel.colWeights);
        const std::int64_t col = at - (std::int64_t{row} * cols);
        Doubles lowerSum = hn::Zero(dd);
        Doubles upperSum = hn::Zero(dd);
        for (std::int64_t i = 0; i < length; i += lanes) {
            const Floats x = loadFirst<Type>(panel.data, at + i, length - i);
            const Floats weights = loadFirst<DType::F32>(colWeights, col + i, length - i);
            const Floats errors = hn::Sub(hn::Mul(rounding.rounded(x, tile), tile.scale), x);
            const Doubles lower = lowerDoubles(errors);
            const Doubles upper = upperDoubles(errors);
            lowerSum = hn::MulAdd(hn::Mul(lower, lower), lowerDoubles(weights), lowerSum);
            upperSum = hn::MulAdd(hn::Mul(upper, upper), upperDoubles(weights), upperSum);
        }
        total = hn::MulAdd(hn::Add(lowerSum, upperSum), hn::Set(dd, double{panel.rowWeights[row]}), total);
    });
    return totalOf(total);
}

HWY_INLINE Doubles plusSquares(Doubles sum, Floats values)
{
    const Doubles lower = lowerDoubles(values);
    const Doubles upper = upperDoubles(values);
    return hn::Add(sum, hn::MulAdd(lower, lower, hn::Mul(upper, upper)));
}

/// In double throughout: a tile's values may be far smaller than its panel's.
template <typename Rounding, DType Type>
HWY_NOINLINE void measureTiles(const QuantizeTask& task, const Patch& patch, TileError* tiles)
{
    const Rounding rounding(task.tiling.recipe);
    const auto measureRun = [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
        const TileLanes tile = spread(patch.scales[index]);
        Doubles signal = hn::Zero(dd);
        Doubles noise = hn::Zero(dd);
        for (std::int64_t i = 0; i < length; i += lanes) {
            const Floats x = loadFirst<Type>(task.panel.data, at + i, length - i);
            signal = plusSquares(signal, x);
            noise = plusSquares(noise, hn::Sub(hn::Mul(rounding.rounded(x, tile), tile.scale), x));
        }
        tiles[index].signal += totalOf(signal);
        tiles[index].noise += totalOf(noise);
    };
    forEachRun(patch, task.panel.extent.cols, measureRun);
}
