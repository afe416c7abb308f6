// GGUF's blocks. Sub-block scales are integers times the block's, so a fault is one of the whole block.

#include "core/checks/values/scanner.h"
#include "core/formats/codec.h"
#include "core/layouts/gguf_blocks.h"

#include <array>
#include <cmath>
#include <cstring>

namespace quantloupe {
namespace {

/// Where a block has its F16 scale, for the types that are not decoded and have one in one piece.
std::optional<std::int64_t> undecodedScaleOffset(std::string_view type)
{
    constexpr auto offsets = std::to_array<std::pair<std::string_view, std::int64_t>>({
        {"IQ1_S", 0},
        {"IQ2_XXS", 0},
        {"IQ2_XS", 0},
        {"IQ2_S", 0},
        {"IQ3_XXS", 0},
        {"IQ3_S", 0},
        {"TQ1_0", 52},
        {"TQ2_0", 64},
    });
    for (const auto& [name, offset] : offsets) {
        if (name == type)
            return offset;
    }
    return std::nullopt;
}

class GgufScanner final : public Scanner {
public:
    GgufScanner(const Tensor& tensor, const StoredTensor& blocks)
        : m_tensor(tensor), m_stored(blocks), m_type(*blocks.blocks), m_codec(findGgufCodec(m_type.name)),
          m_scaleOffset(undecodedScaleOffset(m_type.name)),
          m_grid(tensor.info().storedExtent().inTiles(tile()))
    {
    }

    Extent tile() const override { return {1, m_type.elements}; }

    void scan(const Rect& piece, const ScanTools& tools, TensorScan& found) const override
    {
        forEachStrip(piece.inTiles(tile()), m_type.bytes, [&](const Rect& blocks) {
            const std::span<std::byte> bytes = tools.worker.stage(blocks.area() * m_type.bytes);
            const std::int64_t first =
                (((blocks.matrix * m_grid.rows) + blocks.row) * m_grid.cols) + blocks.col;
            m_stored.read(first * m_type.bytes, bytes);
            if (m_codec != nullptr)
                scanDecoded(blocks, bytes.data(), tools, found);
            else if (m_scaleOffset)
                scanHalves(blocks, bytes.data() + *m_scaleOffset, tools, found);
        });
        found.hasValue = m_codec == nullptr || decodesToAnyValue(m_tensor, piece, tools.decoding);
    }

private:
    void scanDecoded(const Rect& blocks, const std::byte* bytes, const ScanTools& tools,
                     TensorScan& found) const
    {
        std::vector<float>& values = tools.decoding.floats;
        values.resize(blocks.area() * (m_type.elements / m_codec->run));
        m_codec->scales(bytes, blocks.area(), values.data());
        noteNonfinite(blocks, values, "scale", tools, found);
        takeCensus(values, absurdScale(topCodeOf(m_codec->levels())), found.scales);
        if (m_codec->biases != nullptr) {
            m_codec->biases(bytes, blocks.area(), values.data());
            noteNonfinite(blocks, values, "minimum", tools, found);
        }
    }

    void scanHalves(const Rect& blocks, const std::byte* first, const ScanTools& tools,
                    TensorScan& found) const
    {
        std::vector<float>& values = tools.decoding.floats;
        values.resize(blocks.area());
        for (std::int64_t block = 0; block < blocks.area(); ++block) {
            std::uint16_t half = 0;
            std::memcpy(&half, first + (block * m_type.bytes), sizeof half);
            values[block] = decodeF16(half);
        }
        noteNonfinite(blocks, values, "scale", tools, found);
    }

    void noteNonfinite(const Rect& blocks, std::span<const float> values, std::string_view part,
                       const ScanTools& tools, TensorScan& found) const
    {
        if (areAllFinite(values, tools.kernels))
            return;
        const std::int64_t perBlock = std::ssize(values) / blocks.area();
        for (std::int64_t index = 0; index < blocks.area(); ++index) {
            const std::span<const float> own = values.subspan(index * perBlock, perBlock);
            if (std::isfinite(own.front()))
                continue;
            // Infinity times a sub-block's 0 is NaN, and times a negative one it changes sign.
            const bool isInfinite = std::ranges::any_of(own, [](float value) { return std::isinf(value); });
            const Rect block = blocks.piece({1, 1}, index);
            found.nonfiniteScales.add({block.inElements(tile()), block.row, block.col,
                                       isInfinite ? std::numeric_limits<float>::infinity() : own.front(),
                                       part});
        }
    }

    const Tensor& m_tensor;
    const StoredTensor& m_stored;
    const BlockType& m_type;
    const GgufCodec* m_codec;
    std::optional<std::int64_t> m_scaleOffset;
    Extent m_grid;
};

} // namespace

std::unique_ptr<const Scanner> ggufScanner(const Tensor& tensor, const StoredTensor& blocks)
{
    return std::make_unique<GgufScanner>(tensor, blocks);
}

} // namespace quantloupe
