#pragma once

#include "core/engine/maps.h"

namespace quantloupe {

struct SchemeMaps {
    TileMap scales;
    TileMap sqnr;
};

/// schemeScaleMap() and tileSqnrMap(), for the cost of one.
SchemeMaps schemeMaps(const Tensor& tensor, const Scheme& scheme, const MapRequest& request,
                      const Execution& execution);

} // namespace quantloupe
