#pragma once

#include "core/base/shape.h"

namespace quantloupe {

/// `extent` is the size of `in`.
template <typename T>
void transposeInto(const T* in, Extent extent, T* out)
{
    // In bands, so that both sides use whole cache lines.
    constexpr std::int64_t band = 16;
    for (std::int64_t top = 0; top < extent.rows; top += band) {
        const std::int64_t bottom = std::min(top + band, extent.rows);
        for (std::int64_t col = 0; col < extent.cols; ++col) {
            for (std::int64_t row = top; row < bottom; ++row)
                out[(col * extent.rows) + row] = in[(row * extent.cols) + col];
        }
    }
}

} // namespace quantloupe
