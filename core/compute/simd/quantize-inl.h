// A panel's scales, codes and errors.

/// The first `count` lanes, or all.
HWY_INLINE void storeCodes(Words codes, std::int64_t count, std::uint8_t* to)
{
    if (HWY_LIKELY(count >= lanes)) {
        hn::StoreU(hn::TruncateTo(d8, codes), d8, to);
        return;
    }
    std::array<std::uint8_t, lanes> last{};
    hn::StoreU(hn::TruncateTo(d8, codes), d8, last.data());
    std::copy_n(last.begin(), count, to);
}

template <typename Rounding, DType Type>
HWY_NOINLINE void encodePatch(const QuantizeTask& task, const Patch& patch)
{
    const Rounding rounding(task.tiling.recipe);
    const std::byte* data = task.panel.data;
    std::uint8_t* codes = task.codes.data();
    forEachRun(patch, task.panel.extent.cols,
               [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                   const TileLanes tile = spread(patch.scales[index]);
                   for (const std::int64_t end = at + length; at < end; at += lanes)
                       storeCodes(rounding.codes(loadValues<Type>(data, at), tile), end - at, codes + at);
               });
}

/// Takes and returns how many values the summer has yet to sum.
template <typename Rounding, DType Type>
HWY_NOINLINE std::int64_t measurePatch(const QuantizeTask& task, const Patch& patch, ErrorSummer& summer,
                                       std::int64_t pending)
{
    const Rounding rounding(task.tiling.recipe);
    const std::byte* data = task.panel.data;
    const bool isWeighted = task.panel.colWeights != nullptr;
    forEachRun(patch, task.panel.extent.cols,
               [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                   const TileLanes tile = spread(patch.scales[index]);
                   while (length > 0) {
                       const std::int64_t count = std::min(length, ErrorSummer::batch - pending);
                       for (std::int64_t i = 0; i < count; i += lanes) {
                           const Floats x = loadValues<Type>(data, at + i);
                           summer.store(pending + i, x, hn::Mul(rounding.rounded(x, tile), tile.scale));
                       }
                       if (HWY_UNLIKELY(isWeighted))
                           summer.weigh(pending, count, task.panel, at);
                       at += count;
                       length -= count;
                       pending += count;
                       if (pending == ErrorSummer::batch) {
                           summer.sumBatch();
                           pending = 0;
                       }
                   }
               });
    return pending;
}

HWY_INLINE Doubles plusSquares(Doubles sum, Floats values)
{
    const Doubles lower = lowerDoubles(values);
    const Doubles upper = upperDoubles(values);
    return hn::Add(sum, hn::MulAdd(lower, lower, hn::Mul(upper, upper)));
}

/// In double throughout: a tile's values may be far smaller than its panel's.
template <typename Rounding, DType Type>
HWY_INLINE void sumRun(const Rounding& rounding, const TileLanes& tile, const std::byte* data,
                       std::int64_t at, std::int64_t end, TileError& sums)
{
    Doubles signal = hn::Zero(dd);
    Doubles noise = hn::Zero(dd);
    for (; at < end; at += lanes) {
        const Floats x =
            hn::IfThenElseZero(hn::FirstN(df, std::min(lanes, end - at)), loadValues<Type>(data, at));
        signal = plusSquares(signal, x);
        noise = plusSquares(noise, hn::Sub(hn::Mul(rounding.rounded(x, tile), tile.scale), x));
    }
    sums.signal += totalOf(signal);
    sums.noise += totalOf(noise);
}

template <typename Rounding, DType Type>
HWY_NOINLINE void quantizeAs(const QuantizeTask& task)
{
    const Rounding rounding(task.tiling.recipe);
    const std::int64_t cols = task.panel.extent.cols;
    const std::int64_t across = ceilDiv(cols, task.tiling.tile.cols);
    ErrorSummer summer;
    std::int64_t pending = 0;
    std::ranges::fill(task.tileErrors, TileError{});
    forEachPatch<Type>(task.panel, task.tiling, [&](const Patch& patch) HWY_ATTR {
        // A patch is part of one row of tiles, or whole rows, so its tiles follow one another.
        const std::int64_t first = (patch.tiles.row * across) + patch.tiles.col;
        if (!task.scales.empty())
            std::copy_n(patch.scales.begin(), patch.tiles.area(), task.scales.begin() + first);
        if (!task.codes.empty())
            encodePatch<Rounding, Type>(task, patch);
        if (task.errors != nullptr)
            pending = measurePatch<Rounding, Type>(task, patch, summer, pending);
        if (!task.tileErrors.empty()) {
            forEachRun(patch, cols, [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                sumRun<Rounding, Type>(rounding, spread(patch.scales[index]), task.panel.data, at,
                                       at + length, task.tileErrors[first + index]);
            });
        }
    });
    if (task.errors == nullptr)
        return;
    *task.errors = summer.finish(pending, task.panel.extent.area());
    if (task.panel.colWeights != nullptr)
        task.errors->weightedNoise = summer.weightedNoise();
}

void quantize(const QuantizeTask& task)
{
    withRounding(task.tiling.recipe.coding, task.panel.dtype,
                 [&]<typename Rounding, DType Type>() HWY_ATTR { quantizeAs<Rounding, Type>(task); });
}
