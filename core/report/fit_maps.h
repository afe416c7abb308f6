#pragma once

// A saved or merged analysis may hold more maps than the format that it is written in has room for.

#include "core/results/pooled_map.h"

#include <span>

namespace quantloupe {

bool mapsFit(std::span<const PooledMap> maps, std::uint64_t bytes);

/// All the maps, coarser if need be; otherwise the first. A cell still holds the worst of its tiles.
std::vector<PooledMap> fitMaps(std::span<const PooledMap> maps, std::uint64_t bytes);

} // namespace quantloupe
