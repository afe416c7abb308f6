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

/// Sums a panel's errors, patch by patch, in the fastest way that suits it.
template <typename Rounding, DType Type>
class PanelErrors {
public:
    HWY_INLINE explicit PanelErrors(const QuantizeTask& task) : m_task(task)
    {
#if HWY_TARGET == HWY_AVX3
        m_usesTables = TableSummer::suits(task);
#endif
    }

    HWY_INLINE void add(const Patch& patch)
    {
#if HWY_TARGET == HWY_AVX3
        if (m_usesTables) {
            m_pending = measurePatchByTables(m_task, patch, m_tableSummer, m_summer, m_pending);
            return;
        }
#endif
        m_pending = hasTileForEachElement(m_task.panel, patch)
                        ? measureColumn<Rounding, Type>(m_task, patch, m_summer, m_pending)
                        : measurePatch<Rounding, Type>(m_task, patch, m_summer, m_pending);
    }

    HWY_INLINE ErrorStats finish()
    {
        ErrorStats errors = m_summer.finish(m_pending);
#if HWY_TARGET == HWY_AVX3
        if (m_usesTables)
            errors.merge(m_tableSummer.finish());
#endif
        errors.count = m_task.panel.extent.area();
        errors.signal = signalOf(errors);
        return errors;
    }

private:
    ErrorSummer m_summer;
#if HWY_TARGET == HWY_AVX3
    TableSummer m_tableSummer;
    bool m_usesTables = false;
#endif
    const QuantizeTask& m_task;
    std::int64_t m_pending = 0;
};

template <typename Rounding, DType Type>
HWY_NOINLINE void quantizeAs(const QuantizeTask& task)
{
    const bool isWeighted = task.panel.colWeights != nullptr;
    const std::int64_t across = ceilDiv(task.panel.extent.cols, task.tiling.tile.cols);
    PanelErrors<Rounding, Type> errors(task);
    double weightedNoise = 0;
    std::ranges::fill(task.tileErrors, TileError{});
    forEachPatch<Type>(task.panel, task.tiling, [&](const Patch& patch) HWY_ATTR {
        // A patch is part of one row of tiles, or whole rows, so its tiles follow one another.
        const std::int64_t first = (patch.tiles.row * across) + patch.tiles.col;
        if (!task.scales.empty())
            std::copy_n(patch.scales.begin(), patch.tiles.area(), task.scales.begin() + first);
        if (!task.codes.empty())
            encodePatch<Rounding, Type>(task, patch);
        if (task.errors != nullptr)
            errors.add(patch);
        if (task.errors != nullptr && isWeighted)
            weightedNoise += weighPatch<Rounding, Type>(task, patch);
        if (!task.tileErrors.empty())
            measureTiles<Rounding, Type>(task, patch, &task.tileErrors[first]);
    });
    if (task.errors == nullptr)
        return;
    *task.errors = errors.finish();
    if (isWeighted)
        task.errors->weightedNoise = weightedNoise;
}

void quantize(const QuantizeTask& task)
{
    withRounding(task.tiling.recipe.coding, task.panel.dtype,
                 [&]<typename Rounding, DType Type>() HWY_ATTR { quantizeAs<Rounding, Type>(task); });
}
