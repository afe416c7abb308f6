#include "core/containers/stored_tensor.h"

#include "core/formats/dtype_traits.h"

namespace quantloupe {

std::uint64_t StoredTensor::bytes() const
{
    const std::int64_t elements = elementCount(shape);
    return blocks != nullptr ? elements / blocks->elements * blocks->bytes : byteCount(dtype, elements);
}

void StoredTensor::readRect(Extent matrix, const Rect& rect, std::byte* out) const
{
    const std::int64_t rowsAtOnce = rect.cols == matrix.cols ? rect.rows : 1;
    const std::size_t length = byteCount(dtype, rowsAtOnce * rect.cols);
    for (std::int64_t row = rect.row; row < rect.endRow(); row += rowsAtOnce, out += length)
        read(byteCount(dtype, (rect.matrix * matrix.area()) + (row * matrix.cols) + rect.col), {out, length});
}

} // namespace quantloupe
