#include "core/compute/cpu_kernels.h"
#include "core/formats/dtype_traits.h"

namespace quantloupe {
namespace {

/// Calls visit(index in the panel, value) for each element of `rect`, in row-major order.
template <typename Visit>
void forEachValue(const Panel& panel, const Rect& rect, Visit visit)
{
    constexpr std::int64_t stretch = 256;
    std::array<float, stretch> values; // NOLINT(*-member-init): filled before each use.
    for (std::int64_t row = rect.row; row < rect.endRow(); ++row) {
        for (std::int64_t col = rect.col; col < rect.endCol(); col += stretch) {
            const std::int64_t first = (row * panel.extent.cols) + col;
            const std::int64_t count = std::min(stretch, rect.endCol() - col);
            widenScalar(panel.dtype, panel.data + byteCount(panel.dtype, first), count, values.data());
            for (std::int64_t i = 0; i < count; ++i)
                visit(first + i, values[i]);
        }
    }
}

Range rangeOfTile(const Panel& panel, const Tiling& tiling, const Rect& tile)
{
    if (tiling.tileIsOuter)
        return panel.outer;
    Range range;
    float extreme = 0;
    forEachValue(panel, tile, [&](std::int64_t, float value) {
        range.include(value);
        if (isFinite(value) && magnitude(value) > magnitude(extreme))
            extreme = value;
    });
    return tiling.recipe.rule == ScaleRule::GgmlQ4 ? favouring(extreme) : range;
}

/// Calls visit(index of the tile, its rectangle, its scale).
template <typename Visit>
void forEachTile(const Panel& panel, const Tiling& tiling, Visit visit)
{
    const std::int64_t tiles = panel.extent.inTiles(tiling.tile).area();
    for (std::int64_t index = 0; index < tiles; ++index) {
        const Rect tile = Rect::whole(panel.extent).piece(tiling.tile, index);
        visit(index, tile, tileScale(tiling.recipe, rangeOfTile(panel, tiling, tile), panel.outer));
    }
}

ValueStats summarizeReference(const Panel& panel)
{
    ValueStats values;
    forEachValue(panel, Rect::whole(panel.extent), [&](std::int64_t, float value) { values.add(value); });
    return values;
}

ErrorStats measureReference(const Panel& panel, const Tiling& tiling)
{
    const Recipe& recipe = tiling.recipe;
    ErrorStats errors;
    forEachTile(panel, tiling, [&](std::int64_t, const Rect& tile, const TileScale& scale) {
        forEachValue(panel, tile, [&](std::int64_t, float value) {
            errors.add(value, decodeValue(recipe, scale, encodeValue(recipe, scale, value)));
        });
    });
    return errors;
}

void quantizeReference(const QuantizeTask& task)
{
    const Recipe& recipe = task.tiling.recipe;
    forEachTile(task.panel, task.tiling, [&](std::int64_t index, const Rect& tile, const TileScale& scale) {
        task.scales[index] = scale;
        ErrorStats errors;
        forEachValue(task.panel, tile, [&](std::int64_t element, float value) {
            const std::uint8_t code = encodeValue(recipe, scale, value);
            if (!task.codes.empty())
                task.codes[element] = code;
            if (!task.tileErrors.empty())
                errors.add(value, decodeValue(recipe, scale, code));
        });
        if (!task.tileErrors.empty())
            task.tileErrors[index] = {errors.signal, errors.noise};
    });
}

void scaleRunsReference(float* values, std::size_t count, const float* scales, std::size_t run,
                        std::size_t skipped)
{
    for (std::size_t i = 0; i < count; ++i)
        values[i] *= scales[(skipped + i) / run];
}

} // namespace

const CpuKernels& referenceKernels()
{
    static constexpr CpuKernels kernels{"scalar",
                                        {widenScalar, narrowScalar, scaleRunsReference},
                                        summarizeReference,
                                        measureReference,
                                        quantizeReference};
    return kernels;
}

const HostCodec& scalarCodec()
{
    return referenceKernels().codec;
}

} // namespace quantloupe
