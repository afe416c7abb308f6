#pragma once

#include "core/report/document.h"

namespace quantloupe::document {

/// A colour bar over `viridisStops`, on which the worst is always the brightest.
struct Shading {
    double low = 0;
    double high = 1;
    bool logarithmic = false;
    bool lowIsBad = false; ///< Then `low` is bright, and cells that share a pixel pool to their least.
};

Shading shadingOf(const Grid& grid);
Shading shadingOf(const PooledMap& map);

} // namespace quantloupe::document
