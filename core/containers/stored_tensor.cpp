#include "core/containers/stored_tensor.h"

#include "core/formats/dtype_traits.h"

namespace quantloupe {
namespace {

/// Copying this much that is not wanted costs about as much as another read.
constexpr std::uint64_t maxGapBytes = 2048;

/// Reads many rows at once with the gaps between them, and keeps the rectangle.
void readAcrossGaps(const StoredTensor& stored, Extent matrix, const Rect& rect, std::byte* out)
{
    const auto stride = static_cast<std::int64_t>(byteCount(stored.dtype, matrix.cols));
    const auto length = static_cast<std::int64_t>(byteCount(stored.dtype, rect.cols));
    const std::int64_t rowsAtOnce = ceilDiv(std::int64_t{64} << 10, stride);
    std::vector<std::byte> bytes;
    for (std::int64_t top = rect.row; top < rect.endRow(); top += rowsAtOnce) {
        const std::int64_t rows = std::min(rowsAtOnce, rect.endRow() - top);
        bytes.resize(((rows - 1) * stride) + length);
        stored.read(byteCount(stored.dtype, (rect.matrix * matrix.area()) + (top * matrix.cols) + rect.col),
                    bytes);
        for (std::int64_t row = 0; row < rows; ++row)
            out = std::copy_n(bytes.data() + (row * stride), length, out);
    }
}

} // namespace

std::uint64_t StoredTensor::bytes() const
{
    if (unknownType)
        return unknownType->bytes;
    const std::int64_t elements = elementCount(shape);
    return blocks != nullptr ? elements / blocks->elements * blocks->bytes : byteCount(dtype, elements);
}

void StoredTensor::readRect(Extent matrix, const Rect& rect, std::byte* out) const
{
    if (rect.rows > 1 && rect.cols < matrix.cols && dtypeBits(dtype) >= 8 &&
        byteCount(dtype, matrix.cols - rect.cols) <= maxGapBytes) {
        readAcrossGaps(*this, matrix, rect, out);
        return;
    }
    const std::uint64_t first =
        byteCount(dtype, (rect.matrix * matrix.area()) + (rect.row * matrix.cols) + rect.col);
    if (rect.cols == matrix.cols) {
        read(first, {out, byteCount(dtype, rect.area())});
    } else {
        source->readRows({offset + first, byteCount(dtype, matrix.cols), byteCount(dtype, rect.cols),
                          static_cast<std::uint64_t>(rect.rows)},
                         out);
    }
}

} // namespace quantloupe
