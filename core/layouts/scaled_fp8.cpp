#include "core/layouts/scaled_fp8.h"

#include "core/formats/number_format.h"
#include "core/layouts/plain.h"

#include <array>
#include <map>

namespace quantloupe {

std::span<const float> fp8CodeValues(DType dtype)
{
    static const auto tables = [] {
        std::array<std::byte, 256> codes{};
        for (std::size_t code = 0; code < codes.size(); ++code)
            codes[code] = static_cast<std::byte>(code);
        std::map<DType, std::array<float, 256>> made;
        for (const DType type : fp8Types())
            scalarCodec().widen(type, codes.data(), codes.size(), made[type].data());
        return made;
    }();
    return tables.at(dtype);
}

ScaledFp8Tensor::ScaledFp8Tensor(TensorInfo info, StoredTensor codes, StoredTensor scales, Extent tile)
    : Tensor(std::move(info)), m_codes(std::move(codes)), m_scales(std::move(scales)), m_tile(tile)
{
}

void ScaledFp8Tensor::decode(const Rect& rect, float* out, DecodeContext& context) const
{
    const Rect tiles = rect.inTiles(m_tile);
    context.floats.resize(tiles.area());
    readScales(tiles, context.floats.data());
    context.bytes.resize(rect.area());
    m_codes.readRect(info().storedExtent(), rect, context.bytes.data());

    for (std::int64_t row = 0; row < rect.rows; ++row, out += rect.cols) {
        const float* scales = &context.floats[(((rect.row + row) / m_tile.rows) - tiles.row) * tiles.cols];
        context.codec->widen(m_codes.dtype, &context.bytes[row * rect.cols], rect.cols, out);
        context.codec->scaleRuns(out, rect.cols, scales, m_tile.cols, rect.col % m_tile.cols);
    }
}

void ScaledFp8Tensor::readScales(const Rect& tiles, float* out) const
{
    Rect stored = tiles;
    if (elementCount(m_scales.shape) == 1)
        stored.matrix = 0;
    std::vector<std::byte> bytes;
    readFloats(m_scales, info().storedExtent().inTiles(m_tile), stored, out, scalarCodec(), bytes);
}

void ScaledFp8Tensor::readCodes(const Rect& rect, std::uint8_t* out) const
{
    m_codes.readRect(info().storedExtent(), rect, reinterpret_cast<std::byte*>(out));
}

} // namespace quantloupe
