// GGUF's blocks. Sub-block scales are mostly integers times the block's, so a fault is one of the whole
// block.

#include "core/checks/values/scanner.h"
#include "core/layouts/gguf.h"
#include "core/layouts/gguf_blocks.h"

#include <cmath>

namespace quantloupe {
namespace {

class GgufScanner final : public Scanner {
public:
    GgufScanner(const Tensor& tensor, const StoredTensor& blocks)
        : m_tensor(tensor), m_stored(blocks), m_type(*blocks.blocks), m_codec(*findGgufCodec(m_type.name)),
          m_grid(tensor.info().storedExtent().inTiles(tile()))
    {
    }

    Extent tile() const override { return {1, m_type.elements}; }

    void scan(const Rect& piece, const ScanTools& tools, TensorScan& found) const override
    {
        const float factor = ggufGlobalScale(m_tensor, piece.matrix);
        const bool isSoundFactor = std::isfinite(factor) && factor != 0;
        if (!isSoundFactor && piece.row == 0 && piece.col == 0) {
            const Rect matrix = Rect::whole(m_tensor.info().storedExtent(), piece.matrix);
            (factor == 0 ? found.zeroScales : found.nonfiniteScales)
                .add({matrix, 0, 0, factor, "global scale"});
        }
        forEachStrip(piece.inTiles(tile()), m_type.bytes,
                     [&](const Rect& blocks) { scanBlocks(blocks, factor, tools, found); });
        found.hasValue = !isSoundFactor || decodesToAnyValue(m_tensor, piece, tools.decoding);
    }

private:
    void scanBlocks(const Rect& blocks, float factor, const ScanTools& tools, TensorScan& found) const
    {
        const std::span<std::byte> bytes = tools.worker.stage(blocks.area() * m_type.bytes);
        const std::int64_t first = (((blocks.matrix * m_grid.rows) + blocks.row) * m_grid.cols) + blocks.col;
        m_stored.read(first * m_type.bytes, bytes);

        std::vector<float>& values = tools.decoding.floats;
        values.resize(blocks.area() * (m_type.elements / m_codec.run));
        m_codec.scales(bytes.data(), blocks.area(), values.data());
        noteNonfinite(blocks, values, "scale", tools, found);
        if (factor != 1)
            std::ranges::for_each(values, [&](float& scale) { scale *= factor; });
        takeCensus(values, absurdScale(topCodeOf(m_codec.levels())), found.scales);
        if (m_codec.biases != nullptr) {
            m_codec.biases(bytes.data(), blocks.area(), values.data());
            noteNonfinite(blocks, values, "minimum", tools, found);
        }
    }

    void noteNonfinite(const Rect& blocks, std::span<const float> values, std::string_view part,
                       const ScanTools& tools, TensorScan& found) const
    {
        if (areAllFinite(values, tools.kernels))
            return;
        const std::int64_t perBlock = std::ssize(values) / blocks.area();
        for (std::int64_t index = 0; index < blocks.area(); ++index) {
            const std::span<const float> own = values.subspan(index * perBlock, perBlock);
            if (std::ranges::all_of(own, [](float value) { return std::isfinite(value); }))
                continue;
            // Infinity times a sub-block's 0 is NaN, and times a negative one it changes sign.
            const bool isInfinite = std::ranges::any_of(own, [](float value) { return std::isinf(value); });
            const Rect block = blocks.piece({1, 1}, index);
            found.nonfiniteScales.add(
                {block.inElements(tile()), block.row, block.col, isInfinite ? HUGE_VALF : NAN, part});
        }
    }

    const Tensor& m_tensor;
    const StoredTensor& m_stored;
    const BlockType& m_type;
    const GgufCodec& m_codec;
    Extent m_grid;
};

} // namespace

std::unique_ptr<const Scanner> ggufScanner(const Tensor& tensor, const StoredTensor& blocks)
{
    return std::make_unique<GgufScanner>(tensor, blocks);
}

} // namespace quantloupe
