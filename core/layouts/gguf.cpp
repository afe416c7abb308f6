#include "core/layouts/gguf.h"

#include "core/base/assertion.h"
#include "core/base/text.h"
#include "core/containers/gguf_types.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/gguf_blocks.h"
#include "core/layouts/layout.h"
#include "core/layouts/packed.h"
#include "core/layouts/plain.h"
#include "core/layouts/scaled_fp8.h"

#include <fmt/core.h>

#include <map>

namespace quantloupe {
namespace {

/// Codes and scales lie together in each block, so one read serves both.
class GgufTensor final : public Tensor, public Planes {
public:
    /// `scale`, unless null, has a factor for the whole tensor or for each of its matrices.
    GgufTensor(TensorInfo info, const StoredTensor& stored, const GgufCodec& codec, const StoredTensor* scale)
        : Tensor(std::move(info)), m_stored(stored), m_type(*stored.blocks), m_codec(codec),
          m_bytes{stored.name, DType::U8, {}, stored.source, stored.offset},
          m_byteMatrix(this->info().storedExtent()),
          m_scale(scale != nullptr ? std::make_unique<StoredTensor>(*scale) : nullptr)
    {
        m_byteMatrix.cols = m_byteMatrix.cols / m_type.elements * m_type.bytes;
    }

    const StoredTensor& stored() const { return m_stored; }

    float globalScale(std::int64_t matrix) const
    {
        float factor = 1;
        if (m_scale) {
            const std::int64_t index = elementCount(m_scale->shape) == 1 ? 0 : matrix;
            std::vector<std::byte> bytes;
            readFloats(*m_scale, {1, 1}, {index, 0, 0, 1, 1}, &factor, scalarCodec(), bytes);
        }
        return factor;
    }

    void decode(const Rect& rect, float* out, DecodeContext& context) const override
    {
        expand(m_codec.values, m_type.elements, rect, out, context.bytes);
        applyGlobalScale(rect, out);
    }

    const Planes* planes() const override { return this; }
    Extent tile() const override { return {1, m_codec.run}; }
    int codeBits() const override { return m_codec.codeBits; }

    void readScales(const Rect& tiles, float* out) const override
    {
        std::vector<std::byte> bytes;
        expand(m_codec.scales, m_type.elements / m_codec.run, tiles, out, bytes);
        applyGlobalScale(tiles, out);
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
    void applyGlobalScale(const Rect& rect, float* values) const
    {
        if (!m_scale || rect.area() == 0)
            return;
        const float factor = globalScale(rect.matrix);
        for (float& value : std::span(values, rect.area()))
            value *= factor;
    }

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

    StoredTensor m_stored;
    const BlockType& m_type;
    const GgufCodec& m_codec;
    StoredTensor m_bytes;
    Extent m_byteMatrix;
    std::unique_ptr<const StoredTensor> m_scale;
};

bool hasGgufFloatCodes(const StoredTensor& array)
{
    return isAmong(array.blocks->name, {"NVFP4", "F8_E4M3"}) && leafName(array.name) == "weight";
}

/// llama.cpp multiplies a layer's output by the array `scale` beside its weight. For float codes, that
/// is the global scale of the checkpoint that was converted. Beside other types, it is a learned parameter.
const StoredTensor* takeGgufGlobalScale(Assembly& assembly, const StoredTensor& weight)
{
    if (!hasGgufFloatCodes(weight))
        return nullptr;
    const StoredTensor* scale = assembly.find(modulePrefix(weight.name) + "scale");
    if (scale != nullptr)
        assembly.take(*scale);
    return scale;
}

/// Lists the weight as unreadable, and returns true, unless the scale has a float for the tensor or for each
/// matrix.
bool refuseGgufGlobalScale(Assembly& assembly, const TensorInfo& info, const StoredTensor& scale)
{
    if (scale.blocks != nullptr || !isComputeType(scale.dtype)) {
        const std::string type(scale.blocks != nullptr ? scale.blocks->name : dtypeName(scale.dtype));
        assembly.addUnreadable(info, FindingCode::ScaleType, fmt::format("{} is {}", scale.name, type),
                               {"F32", type});
        return true;
    }
    const std::int64_t count = elementCount(scale.shape);
    if (count == 1 || count == info.matrices())
        return false;
    const std::string expected = countText(info.matrices(), "value");
    assembly.addUnreadable(
        info, FindingCode::ScaleShape,
        fmt::format("{} is {}, where llama.cpp takes {}", scale.name, shapeText(scale.shape), expected),
        {expected, shapeText(scale.shape)});
    return true;
}

/// The type F8_E4M3 has no blocks: each byte is a value, in 8 bits a weight.
void addGgufFp8(Assembly& assembly, TensorInfo info, StoredTensor codes, const StoredTensor* scale)
{
    QUANTLOUPE_ASSERT(codes.blocks->name == dtypeName(DType::F8E4M3));
    codes.blocks = nullptr;
    codes.dtype = DType::F8E4M3;
    const bool isScaled = scale != nullptr && info.elements() > 0;
    info.setEncoding({Convention::Gguf, CodeType::Fp8, isScaled ? ScaleSpan::Tensor : ScaleSpan::Unscaled});
    const Extent matrix = info.storedExtent();
    if (isScaled)
        assembly.add(std::make_shared<ScaledFp8Tensor>(std::move(info), std::move(codes), *scale, matrix));
    else
        assembly.add(std::make_shared<PlainTensor>(std::move(info), std::move(codes)));
}

std::string unknownGgufTypeText(std::uint32_t id)
{
    if (id < ggufBlockTypes.back().id)
        return fmt::format("it is in GGUF type {}, which ggml has retired", id);
    return fmt::format("it is in GGUF type {}, which quantloupe does not know; that may be from a fork of "
                       "llama.cpp, or a newer one",
                       id);
}

/// Forks of llama.cpp keep scales for FP8 under names of their own. The modules that have any, with its name.
std::map<std::string, std::string> foreignGgufScales(const Assembly& assembly)
{
    std::map<std::string, std::string> scales;
    for (const StoredTensor* stored : assembly.remaining()) {
        const std::string_view leaf = leafName(stored->name);
        if (contains(leaf, "scale") && !isAmong(leaf, {"scale", "input_scale"}))
            scales.emplace(modulePrefix(stored->name), stored->name);
    }
    return scales;
}

void addGgufTensor(Assembly& assembly, const StoredTensor& stored,
                   const std::map<std::string, std::string>& foreignScales)
{
    assembly.take(stored);
    TensorInfo info = assembly.describe(stored);
    info.dtype = stored.unknownType ? fmt::format("TYPE_{}", stored.unknownType->id) : stored.blocks->name;
    info.setEncoding({Convention::Gguf, CodeType::GgufBlocks, ScaleSpan::Group});
    info.quantized = true;
    if (stored.unknownType) {
        assembly.addUnreadable(std::move(info), FindingCode::UnknownLayout,
                               unknownGgufTypeText(stored.unknownType->id));
        return;
    }
    if (const auto foreign = foreignScales.find(modulePrefix(stored.name));
        foreign != foreignScales.end() && hasGgufFloatCodes(stored)) {
        assembly.addUnreadable(
            std::move(info), FindingCode::UnknownLayout,
            fmt::format("it has the scale {}, which llama.cpp does not write", foreign->second));
        return;
    }
    const StoredTensor* scale = takeGgufGlobalScale(assembly, stored);
    if (scale != nullptr) {
        info.storedBytes += scale->bytes();
        if (refuseGgufGlobalScale(assembly, info, *scale))
            return;
    }
    if (const GgufCodec* codec = findGgufCodec(info.dtype))
        assembly.add(std::make_shared<GgufTensor>(std::move(info), stored, *codec, scale));
    else
        addGgufFp8(assembly, std::move(info), stored, scale);
}

} // namespace

const StoredTensor* ggufBlocksOf(const Tensor& tensor)
{
    const auto* blocks = dynamic_cast<const GgufTensor*>(&tensor);
    return blocks != nullptr ? &blocks->stored() : nullptr;
}

float ggufGlobalScale(const Tensor& tensor, std::int64_t matrix)
{
    return dynamic_cast<const GgufTensor&>(tensor).globalScale(matrix);
}

void assembleGguf(Assembly& assembly)
{
    // Weights come first, as they take their scales.
    std::vector<const StoredTensor*> arrays = assembly.remaining();
    std::erase_if(arrays, [](const StoredTensor* stored) { return stored->blocks == nullptr; });
    std::ranges::stable_partition(
        arrays, [](const StoredTensor* stored) { return leafName(stored->name) != "scale"; });
    if (arrays.empty())
        return;
    const auto foreignScales = foreignGgufScales(assembly);
    for (const StoredTensor* stored : arrays) {
        if (assembly.find(stored->name) != nullptr)
            addGgufTensor(assembly, *stored, foreignScales);
    }
}

} // namespace quantloupe
