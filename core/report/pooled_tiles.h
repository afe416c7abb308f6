#pragma once

#include "core/results/pooled_map.h"
#include "core/results/tile_map.h"

namespace quantloupe {

/// A report's map in the form that can be drawn, with a tile for each of its cells.
TileMap tileMapOf(const PooledMap& pooled);

} // namespace quantloupe
