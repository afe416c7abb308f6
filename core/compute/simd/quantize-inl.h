// A panel's scales, codes and tile errors.

template <typename Rounding, DType Type>
HWY_INLINE void encodeRun(const Rounding& rounding, const TileLanes& tile, const std::byte* data,
                          std::int64_t at, std::int64_t end, std::uint8_t* codes)
{
    for (; at + lanes <= end; at += lanes)
        hn::StoreU(hn::TruncateTo(d8, rounding.codes(loadValues<Type>(data, at), tile)), d8, codes + at);
    if (at < end) {
        std::array<std::uint8_t, lanes> last{};
        hn::StoreU(hn::TruncateTo(d8, rounding.codes(loadValues<Type>(data, at), tile)), d8, last.data());
        std::copy_n(last.begin(), end - at, codes + at);
    }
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
    const std::byte* data = task.panel.data;
    const std::int64_t cols = task.panel.extent.cols;
    const std::int64_t across = ceilDiv(cols, task.tiling.tile.cols);
    std::ranges::fill(task.tileErrors, TileError{});
    forEachPatch<Type>(task.panel, task.tiling, [&](const Patch& patch) HWY_ATTR {
        // A patch is part of one row of tiles, or whole rows, so its tiles follow one another.
        const std::int64_t first = (patch.tiles.row * across) + patch.tiles.col;
        std::copy_n(patch.scales.begin(), patch.tiles.area(), task.scales.begin() + first);
        if (std::uint8_t* codes = task.codes.data(); !task.codes.empty()) {
            forEachRun(patch, cols, [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                encodeRun<Rounding, Type>(rounding, spread(patch.scales[index]), data, at, at + length,
                                          codes);
            });
        }
        if (!task.tileErrors.empty()) {
            forEachRun(patch, cols, [&](std::int64_t at, std::int64_t length, std::int64_t index) HWY_ATTR {
                sumRun<Rounding, Type>(rounding, spread(patch.scales[index]), data, at, at + length,
                                       task.tileErrors[first + index]);
            });
        }
    });
}

void quantize(const QuantizeTask& task)
{
    withRounding(task.tiling.recipe.coding, task.panel.dtype,
                 [&]<typename Rounding, DType Type>() HWY_ATTR { quantizeAs<Rounding, Type>(task); });
}
