#pragma once

#include "core/layouts/tensor.h"

namespace quantloupe::test {

/// Decodes the corners of a tensor, and reads their planes. Throws whatever that throws.
inline void exerciseTensor(const Tensor& tensor)
{
    const TensorInfo& info = tensor.info();
    if (!info.unreadable.empty() || info.elements() == 0)
        return;
    const Extent matrix = info.storedExtent();
    const Extent part = Extent{5, 300}.clippedTo(matrix);
    DecodeContext context;
    std::vector<float> values(part.area());
    std::vector<std::uint8_t> codes(part.area());
    for (const Rect& rect : {Rect::whole(part), Rect{info.matrices() - 1, matrix.rows - part.rows,
                                                     matrix.cols - part.cols, part.rows, part.cols}}) {
        tensor.decode(rect, values.data(), context);
        if (const Planes* planes = tensor.planes()) {
            planes->readCodes(rect, codes.data());
            planes->readScales(rect.inTiles(planes->tile()), values.data());
        }
    }
}

} // namespace quantloupe::test
