#include "core/report/fit_maps.h"

#include <algorithm>
#include <cmath>

namespace quantloupe {
namespace {

/// How many cells of `map` become one, for it to have at most `side` along each side.
Extent cellsToJoin(const PooledMap& map, std::int64_t side)
{
    const Extent joined = map.cells().inTiles({side, side});
    return {std::max<std::int64_t>(joined.rows, 1), std::max<std::int64_t>(joined.cols, 1)};
}

std::uint64_t bytesAtSide(const PooledMap& map, std::int64_t side)
{
    return PooledMap::bytesOf(map.cells().inTiles(cellsToJoin(map, side)));
}

bool allFitAtSide(std::span<const PooledMap> maps, std::int64_t side, std::uint64_t bytes)
{
    std::uint64_t total = 0;
    for (const PooledMap& map : maps)
        total += bytesAtSide(map, side);
    return total <= bytes;
}

bool isWorseCell(PooledMap::Kind kind, float value, float other)
{
    if (std::isnan(other) || std::isinf(value))
        return true;
    if (std::isinf(other))
        return false;
    return kind == PooledMap::Kind::Sqnr ? value < other : std::abs(value) > std::abs(other);
}

PooledMap coarsenedTo(const PooledMap& map, std::int64_t side)
{
    const Extent joined = cellsToJoin(map, side);
    const Extent pool{map.pool.rows * joined.rows, map.pool.cols * joined.cols};
    PooledMap coarse{map.tensor, map.matrix, map.kind, map.scheme, map.extent, map.tile, pool};
    const std::int64_t fineCols = map.cells().cols;
    const Extent cells = coarse.cells();
    coarse.values.assign(cells.area(), std::numeric_limits<float>::quiet_NaN());
    for (std::int64_t index = 0; index < std::ssize(map.values); ++index) {
        float& cell = coarse.values.at((index / fineCols / joined.rows * cells.cols) +
                                       (index % fineCols / joined.cols));
        if (isWorseCell(map.kind, map.values[index], cell))
            cell = map.values[index];
    }
    return coarse;
}

} // namespace

bool mapsFit(std::span<const PooledMap> maps, std::uint64_t bytes)
{
    return allFitAtSide(maps, PooledMap::finestSide, bytes);
}

std::vector<PooledMap> fitMaps(std::span<const PooledMap> maps, std::uint64_t bytes)
{
    std::int64_t side = PooledMap::finestSide;
    while (side >= PooledMap::coarsestSide && !allFitAtSide(maps, side, bytes))
        side /= 2;
    if (side < PooledMap::coarsestSide)
        side = PooledMap::chosenSide;

    std::vector<PooledMap> fitted;
    for (const PooledMap& map : maps) {
        if (bytesAtSide(map, side) > bytes)
            break;
        bytes -= bytesAtSide(map, side);
        fitted.push_back(coarsenedTo(map, side));
    }
    return fitted;
}

} // namespace quantloupe
