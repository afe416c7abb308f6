// Packed codes. Every code stands for a number, so the faults are in the grids beside them.

#include "core/checks/values/scanner.h"
#include "core/layouts/packed.h"

#include <cmath>

namespace quantloupe {
namespace {

class PackedScanner final : public Scanner {
public:
    explicit PackedScanner(const PackedTensor& tensor)
        : m_tensor(tensor), m_packing(tensor.packing()), m_matrix(tensor.info().storedExtent()),
          m_absurd(absurdScale(topCodeOf(tensor.codeValues())))
    {
    }

    Extent tile() const override { return m_packing.flattened ? Extent{1, 1} : m_packing.tile; }

    void scan(const Rect& piece, const ScanTools& tools, TensorScan& found) const override
    {
        const bool isFirst = piece.row == 0 && piece.col == 0;
        if (isFirst && piece.matrix == 0)
            scanCodebook(found);
        const float factor = globalFactor(piece.matrix);
        const bool isSoundFactor = std::isfinite(factor) && factor != 0;
        if (m_packing.global && !isSoundFactor && isFirst) {
            const Spot spot{Rect::whole(m_matrix, piece.matrix), 0, 0, factor, m_packing.global->name};
            (factor == 0 ? found.zeroScales : found.nonfiniteScales).add(spot);
        }

        // A bad factor is one fault, and not one in each of the scales that it would spoil.
        const Rect tiles = tilesStartingIn(piece);
        const GridReader& scales =
            m_packing.global && !isSoundFactor ? m_packing.global->blockScales : m_packing.scales;
        const std::span<float> values = scanGrid(scales, "scale", tiles, tools, found);
        if (m_packing.gain != 1)
            std::ranges::for_each(values, [&](float& scale) { scale *= m_packing.gain; });
        if (isSoundFactor)
            takeCensus(values, m_absurd, found.scales);
        scanGrid(m_packing.biases, "bias", tiles, tools, found);
        scanGrid(m_packing.zeros, "zero point", tiles, tools, found);

        // All codes are read, to learn that they can be.
        bool hasCode = false;
        forEachStrip(piece, 1, [&](const Rect& strip) {
            auto* codes = reinterpret_cast<std::uint8_t*>(tools.worker.stage(strip.area()).data());
            m_packing.codes(strip, codes);
            hasCode = hasCode ||
                      std::any_of(codes, codes + strip.area(), [](std::uint8_t code) { return code != 0; });
        });
        if (m_tensor.isScattered()) {
            std::vector<std::int32_t> groups(piece.cols);
            m_packing.groups(piece.col, piece.cols, groups.data());
        }
        const bool decodes = isSoundFactor && decodesToAnyValue(m_tensor, piece, tools.decoding);
        found.hasValue = !isSoundFactor || (decodes && hasCode);
        found.hasBlankCodes = decodes && !hasCode;
    }

private:
    float globalFactor(std::int64_t matrix) const
    {
        float factor = 1;
        if (m_packing.global)
            m_packing.global->factors({matrix, 0, 0, 1, 1}, &factor);
        return factor;
    }

    /// bitsandbytes keeps it in the file.
    void scanCodebook(TensorScan& found) const
    {
        for (const float value : m_tensor.codeValues()) {
            if (!std::isfinite(value))
                found.nonfiniteScales.add({Rect::whole(m_matrix), 0, 0, value, "table of code values"});
        }
    }

    Rect tilesStartingIn(const Rect& piece) const
    {
        const Extent tile = m_packing.tile;
        if (m_packing.flattened) {
            const std::int64_t first = ceilDiv((piece.row * m_matrix.cols) + piece.col, tile.cols);
            const std::int64_t end = ((piece.endRow() - 1) * m_matrix.cols) + piece.endCol();
            return {piece.matrix, 0, first, 1, ceilDiv(end, tile.cols) - first};
        }
        return piece.row % tile.rows == 0 && piece.col % tile.cols == 0 ? piece.inTiles(tile) : Rect{};
    }

    /// A tile that runs on is cut at the end of its first row, and a scattered one is all its rows.
    Rect placeOf(const Rect& tile) const
    {
        Rect place = tile.inElements(m_packing.tile);
        if (m_packing.flattened)
            place = {tile.matrix, place.col / m_matrix.cols, place.col % m_matrix.cols, 1, place.cols};
        else if (m_tensor.isScattered())
            place = {tile.matrix, place.row, 0, place.rows, m_matrix.cols};
        return place.intersected(Rect::whole(m_matrix));
    }

    std::span<float> scanGrid(const GridReader& grid, std::string_view part, const Rect& tiles,
                              const ScanTools& tools, TensorScan& found) const
    {
        if (!grid || tiles.area() == 0)
            return {};
        std::vector<float>& values = tools.decoding.floats;
        values.resize(tiles.area());
        grid(tiles, values.data());
        if (areAllFinite(values, tools.kernels))
            return values;
        for (std::int64_t index = 0; index < tiles.area(); ++index) {
            if (!std::isfinite(values[index])) {
                const Rect tile = tiles.piece({1, 1}, index);
                found.nonfiniteScales.add({placeOf(tile), tile.row, tile.col, values[index], part});
            }
        }
        return values;
    }

    const PackedTensor& m_tensor;
    const Packing& m_packing;
    Extent m_matrix;
    float m_absurd;
};

} // namespace

std::unique_ptr<const Scanner> packedScanner(const PackedTensor& tensor)
{
    return std::make_unique<PackedScanner>(tensor);
}

} // namespace quantloupe
