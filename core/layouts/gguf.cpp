#include "core/layouts/gguf.h"

#include "core/base/text.h"
#include "core/layouts/gguf_blocks.h"
#include "core/layouts/layout.h"
#include "core/layouts/packed.h"
#include "core/layouts/plain.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// By itself, a tensor of a type that is not decoded.
class GgufBlocks : public Tensor {
public:
    GgufBlocks(TensorInfo info, StoredTensor stored) : Tensor(std::move(info)), m_stored(std::move(stored)) {}

    void decode(const Rect& rect, float* out, DecodeContext& context) const override
    {
        UnreadableTensor(info()).decode(rect, out, context);
    }

    const StoredTensor& stored() const { return m_stored; }

private:
    StoredTensor m_stored;
};

/// Codes and scales lie together in each block, so one read serves both.
class GgufTensor final : public GgufBlocks, public Planes {
public:
    GgufTensor(TensorInfo info, const StoredTensor& stored, const GgufCodec& codec)
        : GgufBlocks(std::move(info), stored), m_type(*stored.blocks), m_codec(codec),
          m_bytes{stored.name, DType::U8, {}, stored.source, stored.offset},
          m_byteMatrix(this->info().storedExtent())
    {
        m_byteMatrix.cols = m_byteMatrix.cols / m_type.elements * m_type.bytes;
    }

    void decode(const Rect& rect, float* out, DecodeContext& context) const override
    {
        expand(m_codec.values, m_type.elements, rect, out, context.bytes);
    }

    const Planes* planes() const override { return this; }
    Extent tile() const override { return {1, m_codec.run}; }
    int codeBits() const override { return m_codec.codeBits; }

    void readScales(const Rect& tiles, float* out) const override
    {
        std::vector<std::byte> bytes;
        expand(m_codec.scales, m_type.elements / m_codec.run, tiles, out, bytes);
    }

    void readCodes(const Rect& rect, std::uint8_t* out) const override
    {
        std::vector<std::byte> bytes;
        expand(m_codec.codes, m_type.elements, rect, out, bytes);
    }

    std::span<const float> codeValues() const override { return m_codec.levels(); }

    bool readZeroPoints(const Rect& tiles, float* out) const override
    {
        if (m_codec.biases == nullptr)
            return false;
        std::vector<std::byte> bytes;
        std::vector<float> scales(tiles.area());
        readScales(tiles, scales.data());
        expand(m_codec.biases, m_type.elements / m_codec.run, tiles, out, bytes);
        std::transform(out, out + tiles.area(), scales.begin(), out, zeroPointOf);
        return true;
    }

private:
    /// For a rectangle of items, of which each block gives `perBlock`. `bytes` is scratch space.
    template <typename T>
    void expand(GgufExpander<T> expander, std::int64_t perBlock, const Rect& rect, T* out,
                std::vector<std::byte>& bytes) const
    {
        if (rect.area() == 0)
            return;
        constexpr std::int64_t stripBytes = std::int64_t{1} << 17;
        const Rect blocks = rect.inTiles({1, perBlock});
        const std::int64_t rowBytes = blocks.cols * m_type.bytes;
        const std::int64_t stripRows = ceilDiv(stripBytes, rowBytes);
        const bool cutsBlocks = blocks.cols * perBlock != rect.cols;
        std::vector<T> uncut(cutsBlocks ? blocks.cols * perBlock : 0);

        for (std::int64_t top = rect.row; top < rect.endRow(); top += stripRows) {
            const std::int64_t rows = std::min(stripRows, rect.endRow() - top);
            bytes.resize(std::max(std::ssize(bytes), rows * rowBytes));
            m_bytes.readRect(m_byteMatrix, {rect.matrix, top, blocks.col * m_type.bytes, rows, rowBytes},
                             bytes.data());
            for (std::int64_t row = 0; row < rows; ++row, out += rect.cols) {
                expander(&bytes[row * rowBytes], blocks.cols, cutsBlocks ? uncut.data() : out);
                if (cutsBlocks)
                    std::copy_n(&uncut[rect.col % perBlock], rect.cols, out);
            }
        }
    }

    const BlockType& m_type;
    const GgufCodec& m_codec;
    StoredTensor m_bytes;
    Extent m_byteMatrix;
};

} // namespace

const StoredTensor* ggufBlocksOf(const Tensor& tensor)
{
    const auto* blocks = dynamic_cast<const GgufBlocks*>(&tensor);
    return blocks != nullptr ? &blocks->stored() : nullptr;
}

void assembleGguf(Assembly& assembly)
{
    for (const StoredTensor* stored : assembly.remaining()) {
        if (stored->blocks == nullptr)
            continue;
        assembly.take(*stored);
        TensorInfo info = assembly.describe(*stored);
        info.dtype = stored->blocks->name;
        info.setEncoding({Convention::Gguf, CodeType::GgufBlocks, ScaleSpan::Group});
        info.quantized = true;
        if (const GgufCodec* codec = findGgufCodec(info.dtype)) {
            assembly.add(std::make_shared<GgufTensor>(std::move(info), *stored, *codec));
        } else {
            // The file is sound, so this is no finding.
            info.unreadable = fmt::format("GGUF's type {} is not decoded", info.dtype);
            assembly.add(std::make_shared<GgufBlocks>(std::move(info), *stored));
        }
    }
}

} // namespace quantloupe
