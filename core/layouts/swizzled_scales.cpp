#include "core/layouts/swizzled_scales.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// Each block is stored as [32 rows, 4 bands of rows, 4 columns].
GridReader swizzledGrid(const StoredTensor& array, Extent blocks)
{
    const GridReader stored = floatGrid(array, {blocks.rows, blocks.cols * swizzleBlock.area()});
    return [stored](const Rect& tiles, float* out) {
        const Rect touched = tiles.inTiles(swizzleBlock);
        const Rect part = touched.inElements({1, swizzleBlock.area()});
        std::vector<float> scales(part.area());
        stored(part, scales.data());
        for (std::int64_t row = tiles.row; row < tiles.endRow(); ++row) {
            const float* line =
                &scales[(((row / 128) - touched.row) * part.cols) + (row % 32 * 16) + (row % 128 / 32 * 4)];
            for (std::int64_t col = tiles.col; col < tiles.endCol(); ++col)
                *out++ = line[(((col / 4) - touched.col) * swizzleBlock.area()) + (col % 4)];
        }
    };
}

} // namespace

GridReader swizzledScales(ScaledWeight& weight, const ScaleTiling& tiling, DType dtype, Extent labelledBlock)
{
    TensorInfo& info = weight.info();
    info.setEncoding({info.encoding.convention, info.encoding.codes, tiling.span});
    weight.relabelScale(dtype);
    weight.setTile(tiling.tile);
    const StoredTensor& scale = weight.scale();
    const Extent blocks = weight.grid().inTiles(swizzleBlock);
    const Shape padded{blocks.rows * labelledBlock.rows, blocks.cols * labelledBlock.cols};
    if (info.shape.size() != 2 || scale.shape != padded || scale.dtype != dtype) {
        weight.refuse(FindingCode::ScaleShape,
                      fmt::format("its scale is {} {}, but a weight of {} with swizzled scales needs {} {}",
                                  dtypeName(scale.dtype), shapeText(scale.shape), shapeText(info.shape),
                                  dtypeName(dtype), shapeText(padded)),
                      {shapeText(padded), shapeText(scale.shape)});
    }
    return weight.isSound() ? swizzledGrid(scale, blocks) : GridReader();
}

} // namespace quantloupe
