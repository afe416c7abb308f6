#pragma once

#include "core/containers/stored_tensor.h"

#include <bit>

namespace quantloupe {

/// Of a view that repeats its data, as zero strides do. Other arrays are bounded by their file.
inline constexpr std::int64_t maxExpandedElements = std::int64_t{1} << 28;

/// In elements. The shape must have passed checkedElementCount().
Shape rowMajorStrides(const Shape& shape);
Shape columnMajorStrides(const Shape& shape);

/// Presents as row-major and little-endian an array of a whole-byte dtype, whose element `index` lies
/// Σ index·stride elements after `view.offset`. One that already is so comes back as it is.
/// Throws Error if the shape or strides cannot be, or reach outside the source.
StoredTensor asRowMajor(StoredTensor view, const Shape& strides, std::endian order = std::endian::little);

} // namespace quantloupe
