// Codes of one byte. All that the rules ask of a tile follows from its scale and its highest-ranking code.

#include "core/checks/values/scanner.h"
#include "core/formats/number_format.h"
#include "core/layouts/scaled_fp8.h"

#include <bit>
#include <cmath>

namespace quantloupe {
namespace {

struct ByteCodeType {
    ByteCoding coding;
    std::uint8_t topRank;    ///< Of the largest number that a quantizer aims at.
    std::uint8_t lastFinite; ///< The highest rank of any number.
};

ByteCodeType byteCodeType(DType dtype)
{
    switch (dtype) {
    case DType::F8E4M3:
        return {ByteCoding::SignAndMagnitude, 0x7E, 0x7E};
    case DType::F8E5M2:
        return {ByteCoding::SignAndMagnitude, 0x7B, 0x7B};
    case DType::I8:
        return {ByteCoding::TwosComplement, 127, 128};
    default:
        return {ByteCoding::Fnuz, 0x7F, 0x7F};
    }
}

class ByteCodeScanner final : public Scanner {
public:
    ByteCodeScanner(const Tensor& tensor, DType dtype)
        : m_plain(tensor.plain()), m_planes(tensor.planes()), m_dtype(dtype), m_type(byteCodeType(dtype)),
          m_matrix(tensor.info().storedExtent()),
          m_tile(m_planes != nullptr ? m_planes->tile().clippedTo(m_matrix) : m_matrix),
          m_absurd(absurdScale(dtype == DType::I8 ? 127 : fp8CodeValues(dtype)[m_type.topRank]))
    {
    }

    Extent tile() const override { return m_tile; }

    void scan(const Rect& piece, const ScanTools& tools, TensorScan& found) const override
    {
        const Rect tiles = piece.inTiles(m_tile);
        std::vector<std::uint8_t> peaks(tiles.area());
        forEachStrip(piece, 1, [&](const Rect& strip) { scanStrip(strip, tiles, tools, peaks, found); });

        std::vector<float>& scales = tools.decoding.floats;
        scales.assign(tiles.area(), 1);
        if (m_planes != nullptr)
            m_planes->readScales(tiles, scales.data());
        if (elementsOf(tiles) != piece) {
            found.openTile = {peaks[0], scales[0]};
            return;
        }
        for (std::int64_t row = 0, index = 0; row < tiles.rows; ++row) {
            for (std::int64_t col = 0; col < tiles.cols; ++col, ++index)
                judge({tiles.matrix, tiles.row + row, tiles.col + col, 1, 1}, peaks[index], scales[index],
                      found);
        }
    }

    void endTile(const Rect& piece, TensorScan& scan) const override
    {
        if (scan.openTile)
            judge(piece.inTiles(m_tile), scan.openTile->peakRank, scan.openTile->scale, scan);
        scan.openTile.reset();
    }

private:
    Rect elementsOf(const Rect& tiles) const
    {
        return tiles.inElements(m_tile).intersected(Rect::whole(m_matrix));
    }

    void scanStrip(const Rect& strip, const Rect& tiles, const ScanTools& tools,
                   std::span<std::uint8_t> peaks, TensorScan& found) const
    {
        std::byte* bytes = tools.worker.stage(strip.area()).data();
        auto* codes = reinterpret_cast<std::uint8_t*>(bytes);
        if (m_planes != nullptr)
            m_planes->readCodes(strip, codes);
        else
            m_plain->readRect(m_matrix, strip, bytes);

        std::uint8_t highest = 0;
        for (std::int64_t row = strip.row; row < strip.endRow();) {
            const std::int64_t tileRow = row / m_tile.rows;
            const std::int64_t end = std::min((tileRow + 1) * m_tile.rows, strip.endRow());
            highest = std::max(highest, tools.kernels.raisePeaks(m_type.coding,
                                                                 codes + ((row - strip.row) * strip.cols),
                                                                 {end - row, strip.cols}, m_tile.cols,
                                                                 &peaks[(tileRow - tiles.row) * tiles.cols]));
            row = end;
        }
        if (highest <= m_type.lastFinite)
            return;
        const std::span<const float> values = fp8CodeValues(m_dtype);
        for (std::int64_t offset = 0; offset < strip.area(); ++offset) {
            if (!std::isfinite(values[codes[offset]]))
                addNonfiniteElement(strip, offset, values[codes[offset]], found);
        }
    }

    void judge(const Rect& tile, std::uint8_t peak, float scale, TensorScan& found) const
    {
        const auto spot = [&] { return Spot{elementsOf(tile), tile.row, tile.col, scale}; };
        const bool hasNan = peak > m_type.lastFinite;
        if (hasNan)
            found.nonfiniteTiles.add(spot());
        if (!std::isfinite(scale))
            found.nonfiniteScales.add(spot());
        if (peak == 0 || (scale == 0 && m_dtype == DType::I8))
            return;
        found.hasValue = true;
        if (hasNan || !std::isfinite(scale) || m_planes == nullptr)
            return;
        if (scale == 0) {
            found.zeroScales.add(spot());
            return;
        }
        // Some writers of integers give the scale a sign, to use the one code that has no opposite.
        if (scale < 0 && m_dtype != DType::I8)
            found.negativeScales.add(spot());
        const float size = std::abs(scale);
        ScaleCensus& census = found.scales;
        ++census.tiles;
        census.absurd += size >= m_absurd ? 1 : 0;
        census.least = std::min(census.least, size);
        census.most = std::max(census.most, size);
        census.powersOfTwo += (std::bit_cast<std::uint32_t>(size) & ~f32ExponentMask) == 0 ? 1 : 0;
        census.atTopCode += peak >= m_type.topRank ? 1 : 0;
    }

    const StoredTensor* m_plain;
    const Planes* m_planes;
    DType m_dtype;
    ByteCodeType m_type;
    Extent m_matrix;
    Extent m_tile;
    float m_absurd;
};

} // namespace

std::unique_ptr<const Scanner> byteCodeScanner(const Tensor& tensor, DType codeType)
{
    return std::make_unique<ByteCodeScanner>(tensor, codeType);
}

} // namespace quantloupe
