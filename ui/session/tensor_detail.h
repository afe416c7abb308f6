#pragma once

#include "core/analysis/result.h"
#include "core/engine/checkpoint.h"
#include "core/engine/maps.h"

namespace quantloupe {

struct DetailRequest {
    std::shared_ptr<const Tensor> tensor;
    std::int64_t matrix = 0;
    std::vector<Scheme> schemes;
    std::size_t mappedScheme = 0;
    std::optional<TensorAnalysis> known; ///< From the sweep, if that has come so far.
};

/// What is computed on demand for the selected tensor.
struct TensorDetail {
    TensorAnalysis analysis;
    std::shared_ptr<const TileMap> scales;
    bool storedScales = false;
};

/// The tensor must have no skipReason().
TensorDetail computeDetail(const DetailRequest& request, const Execution& execution);

} // namespace quantloupe
