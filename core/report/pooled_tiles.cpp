#include "core/report/pooled_tiles.h"

#include <cmath>

namespace quantloupe {

TileMap tileMapOf(const PooledMap& pooled)
{
    const Extent cells = pooled.cells();
    const Extent tile = pooled.tile.clippedTo(pooled.extent);
    const Extent pool = pooled.pool.clippedTo(pooled.extent.inTiles(tile));
    TileMap map(pooled.extent, {tile.rows * pool.rows, tile.cols * pool.cols},
                Rect::whole(pooled.extent, pooled.matrix), cells,
                pooled.kind == PooledMap::Kind::Sqnr ? Worst::Least : Worst::LargestMagnitude);
    for (std::int64_t cell = 0; cell < cells.area(); ++cell) {
        if (const float value = pooled.values.at(cell); !std::isnan(value))
            map.add(cell / cells.cols, cell % cells.cols, value);
    }
    return map;
}

} // namespace quantloupe
