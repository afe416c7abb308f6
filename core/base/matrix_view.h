#pragma once

#include "core/base/shape.h"

namespace quantloupe {

/// Rows of floats that something else owns. While a model runs, each row is a token.
struct MatrixView {
    float* data = nullptr;
    std::int64_t rows = 0;
    std::int64_t cols = 0;
    std::int64_t stride = 0; ///< From one row to the next.

    float* row(std::int64_t index) const { return data + (index * stride); }
    MatrixView rowRange(std::int64_t first, std::int64_t count) const
    {
        return {row(first), count, cols, stride};
    }
    MatrixView colRange(std::int64_t first, std::int64_t count) const
    {
        return {data + first, rows, count, stride};
    }
};

} // namespace quantloupe
