#pragma once

// Tensors made of the rows of others. Here a row is always an output, however the tensor is stored.

#include "core/layouts/tensor.h"

namespace quantloupe {

/// How a tensor holds a stack of matrices.
struct MatrixStack {
    std::int64_t count = 1;
    Extent stored;         ///< Of each matrix.
    bool isTurned = false; ///< Outputs are columns.
    /// Each matrix is one row of TensorInfo::storedExtent(). So is a vector, which counts as one column.
    bool isFolded = false;

    static MatrixStack of(const TensorInfo& info) { return {info.matrices(), info.storedExtent()}; }
    Extent extent() const { return isTurned ? stored.transposed() : stored; }
};

/// Whether the two can be compared element by element.
bool haveSameMatrices(const TensorInfo& original, const TensorInfo& copy);

/// Evenly spaced rows of one matrix.
struct RowRun {
    std::int64_t matrix = 0;
    std::int64_t first = 0;
    std::int64_t count = 0;
    std::int64_t step = 1;
};

struct ViewSource {
    std::shared_ptr<const Tensor> tensor;
    MatrixStack stack;
};

struct RowCopy {
    std::size_t source = 0;
    RowRun from;
    RowRun to; ///< Of the same count.
};

struct ViewPlan {
    MatrixStack stack;
    std::vector<ViewSource> sources; ///< Their rows are as long as the view's.
    std::vector<RowCopy> copies;     ///< They fill each row of the view once.
    float offset = 0;                ///< Added to every value.
};

/// It has the name, shape and orientation of `like`, the layout of its coarsest source, and its share of the
/// sources' bytes. It has planes if the sources' are alike and no tile is cut across.
std::shared_ptr<const Tensor> makeView(const TensorInfo& like, ViewPlan plan);

} // namespace quantloupe
