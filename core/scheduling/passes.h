#pragma once

// How a matrix is cut into panels. That follows from its shape and the schemes, and never from the machine.

#include "core/compute/backend.h"
#include "core/formats/scheme.h"
#include "core/layouts/tensor.h"

namespace quantloupe {

struct MatrixImportance;

/// One reading of a matrix, which serves all the schemes whose tiles fit its panels.
struct Pass {
    bool flat = false; ///< The matrix is taken as one long row.
    Extent matrix;
    /// What Panel::outer is the range of: the matrix, or a tile that is too large for a panel.
    Extent region;
    Extent panel;
    bool needsOuter = false; ///< So each region is read for its range first.
    std::vector<std::size_t> schemes;
    std::vector<Tiling> tilings; ///< Of `schemes`.

    std::int64_t regionCount() const { return matrix.inTiles(region).area(); }
    Rect regionAt(std::int64_t matrixIndex, std::int64_t index) const
    {
        return Rect::whole(matrix, matrixIndex).piece(region, index);
    }
};

/// What a panel is made of: tiles or blocks, or single elements where the scale is found beforehand.
Extent leastPanelOf(const Tiling& tiling);

/// Whether each region is read once more, to choose among its scheme's candidates. The winner is then
/// Panel::outer, and backends do not search. Such a pass has one scheme.
bool searchesOuter(const Pass& pass);

/// For a pass of one scheme whose range is found beforehand, with any search, as that of a fused set is.
void scaleByGivenRange(Pass& pass);

/// Usually one pass, with each scheme fittedToRows(). The tensor is not empty.
std::vector<Pass> planPasses(const TensorInfo& tensor, std::span<const Scheme> schemes);

/// Whether the tensor is a view whose file holds it column by column, and is too large to be read at once.
bool suitsTallPanels(const Tensor& tensor);
/// Makes the panels tall and narrow where the tiles allow it, for a job that takes panels in any order.
void useTallPanels(Pass& pass);

/// The one to three rectangles of a matrix that a stretch of its flattened form covers, in order.
std::vector<Rect> unflatten(const Rect& stretch, Extent matrix);

/// Where a panel comes from.
struct PanelSource {
    const Tensor* tensor = nullptr;
    bool flat = false;
    Rect rect; ///< Of Pass::matrix.
    Range outer;
    std::shared_ptr<const MatrixImportance> importance; ///< Of the whole matrix. May be null.
};

/// Reads panels into a worker's stage: as they are stored where a backend can take that, else as F32.
/// Their weights, if they have any, follow them there.
std::vector<Panel> stagePanels(std::span<const PanelSource> sources, Worker& worker, DecodeContext& context);

} // namespace quantloupe
