#pragma once

#include "core/compare/pairing.h"
#include "core/maps/maps.h"

namespace quantloupe {

struct DetailRequest {
    std::shared_ptr<const Tensor> tensor;
    std::int64_t matrix = 0;
    std::vector<Scheme> schemes;
    std::size_t mappedScheme = 0;
    std::optional<TensorAnalysis> known; ///< From the sweep, if that has come so far.
    std::shared_ptr<const Tensor> original;
    /// With an original, compares the two if nothing is `known`.
    std::function<TensorAnalysis(const Execution&)> measure;
};

/// What is computed on demand for the selected tensor.
struct TensorDetail {
    /// With an original, the real error follows what the schemes would lose on that.
    TensorAnalysis analysis;
    std::shared_ptr<const Tensor> tensor; ///< With an original, it may be a view that lines up with that.
    std::shared_ptr<const Tensor> original;
    std::int64_t matrix = 0;
    /// Of the scales, or of the SQNR of a copy that has none.
    std::shared_ptr<const TileMap> map;
    bool storedScales = false;
    bool hasNonfinite = false;
    /// From a saved report. No value can be read, and `map`, which is of the scales, may be null.
    bool saved = false;
    std::shared_ptr<const TileMap> savedSqnr; ///< May be null.
};

/// Whether the pair's two sides have an element for each of the other's.
bool linesUp(const TensorPair& pair);

/// Without an original, the tensor must have no skipReason().
TensorDetail computeDetail(const DetailRequest& request, const Execution& execution);

} // namespace quantloupe
