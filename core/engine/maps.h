#pragma once

// Maps of one matrix, in the view that has outputs as rows. Memory is bounded however fine the tiles are.

#include "core/analysis/tile_map.h"
#include "core/engine/execution.h"
#include "core/formats/scheme.h"
#include "core/layouts/tensor.h"

namespace quantloupe {

struct MapRequest {
    Rect window; ///< Not empty, and within TensorInfo::viewExtent().
    Extent maxCells{1024, 1024};
    /// Also flag the tiles that hold a NaN or an infinity, which takes another read.
    bool flagNonfiniteValues = false;
    std::optional<Range> matrixRange; ///< As in WindowRequest.
};

/// The scales that a scheme would use. An all-zero tile has no value: its scale is a placeholder, which
/// would pass for an outlier.
TileMap schemeScaleMap(const Tensor& tensor, const Scheme& scheme, const MapRequest& request,
                       const Execution& execution);

/// The scales in the file, for a tensor that has Tensor::planes().
TileMap storedScaleMap(const Tensor& tensor, const MapRequest& request, const Execution& execution);

} // namespace quantloupe
