#pragma once

// cuBLAS reads the scales of MX formats and NVFP4 in blocks of 128x4, and some tools save them in that order.

#include "core/layouts/scaled_weight.h"

namespace quantloupe {

/// The scales in one block. The grid is padded to whole blocks.
inline constexpr Extent swizzleBlock{128, 4};

/// Checks that the weight has a swizzled scale of type `dtype` for each tile of `tiling`, and gives a reader
/// of them, which is empty after a misfit. Each block adds `labelledBlock` to the shape in the array's
/// header.
GridReader swizzledScales(ScaledWeight& weight, const ScaleTiling& tiling, DType dtype,
                          Extent labelledBlock = swizzleBlock);

} // namespace quantloupe
