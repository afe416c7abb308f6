#include "core/opening/demo_faults.h"

#include "core/formats/number_format.h"

#include <array>
#include <cstring>
#include <limits>
#include <mutex>

namespace quantloupe {
namespace {

enum class DemoFault : std::uint8_t {
    None,
    NanTile,
    InfiniteScale,
    ZeroScale,
    ReciprocalScales,
    DoubledScales,
    Transposed
};

struct PlantedFault {
    std::string_view tensor;
    DemoFault fault = DemoFault::None;
    /// In the grid of tiles, for the faults of one tile.
    std::int64_t row = 0;
    std::int64_t col = 0;
};

constexpr std::array<PlantedFault, 7> plantedFaults{{
    {"model.layers.2.mlp.up_proj.weight", DemoFault::NanTile, 3, 1},
    {"model.layers.5.mlp.up_proj.weight", DemoFault::NanTile, 6, 0},
    {"model.layers.5.self_attn.v_proj.weight", DemoFault::InfiniteScale, 0, 1},
    {"model.layers.3.mlp.gate_proj.weight", DemoFault::ZeroScale, 5, 1},
    {"model.layers.6.mlp.down_proj.weight", DemoFault::ReciprocalScales},
    // These two look sound without the original.
    {"model.layers.4.self_attn.k_proj.weight", DemoFault::DoubledScales},
    {"model.layers.7.self_attn.o_proj.weight", DemoFault::Transposed},
}};

/// The E4M3 codes of a weight, and then its F32 scales.
class FaultyWeight final : public ByteSource {
public:
    FaultyWeight(StoredTensor original, Extent extent)
        : ByteSource("the faulty demo", extent.area() + (4 * extent.inTiles(demoFp8Block).area())),
          m_original(std::move(original)), m_extent(extent)
    {
        const auto* planted = std::ranges::find(plantedFaults, m_original.name, &PlantedFault::tensor);
        if (planted != plantedFaults.end())
            m_planted = *planted;
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        std::call_once(m_made, [this] { m_bytes = quantize(); });
        std::ranges::copy(std::span(m_bytes).subspan(offset, out.size()), out.begin());
    }

    DemoFault faultOf(const Rect& tile) const
    {
        const bool isOfOneTile = m_planted.fault < DemoFault::ReciprocalScales;
        const bool isHere = tile.inTiles(demoFp8Block) == Rect{0, m_planted.row, m_planted.col, 1, 1};
        return isOfOneTile && !isHere ? DemoFault::None : m_planted.fault;
    }

    static float storedScale(float scale, DemoFault fault)
    {
        switch (fault) {
        case DemoFault::InfiniteScale:
            return std::numeric_limits<float>::infinity();
        case DemoFault::ZeroScale:
            return 0;
        case DemoFault::ReciprocalScales:
            return 1 / scale;
        case DemoFault::DoubledScales:
            return 2 * scale;
        default:
            return scale;
        }
    }

    std::vector<std::byte> quantize() const
    {
        std::vector<std::uint16_t> values(m_extent.area());
        m_original.read(0, std::as_writable_bytes(std::span(values)));
        const FloatSpec e4m3 = fp8Spec(DType::F8E4M3).value_or(FloatSpec{});
        std::vector<std::byte> bytes(size());
        for (std::int64_t index = 0; index < m_extent.inTiles(demoFp8Block).area(); ++index) {
            const Rect tile = Rect::whole(m_extent).piece(demoFp8Block, index);
            const DemoFault fault = faultOf(tile);
            const auto forEachValue = [&](const auto& visit) {
                for (std::int64_t row = tile.row; row < tile.endRow(); ++row) {
                    for (std::int64_t col = tile.col; col < tile.endCol(); ++col) {
                        const std::int64_t to = (row * m_extent.cols) + col;
                        const std::int64_t across = (col * m_extent.cols) + row;
                        visit(to, decodeBf16(values[fault == DemoFault::Transposed ? across : to]));
                    }
                }
            };
            float amax = 0;
            forEachValue([&](std::int64_t, float value) { amax = greater(amax, magnitude(value)); });
            const float scale = amax / e4m3.max;
            forEachValue([&](std::int64_t to, float value) {
                const float scaled = fault == DemoFault::NanTile ? floatOf(f32QuietNan) : value / scale;
                bytes[to] = static_cast<std::byte>(encodeFloat(e4m3, scaled));
            });
            const float stored = storedScale(scale, fault);
            std::memcpy(&bytes[m_extent.area() + (4 * index)], &stored, sizeof stored);
        }
        return bytes;
    }

    StoredTensor m_original;
    Extent m_extent;
    PlantedFault m_planted;
    mutable std::once_flag m_made;
    mutable std::vector<std::byte> m_bytes;
};

} // namespace

ContainerContents faultyCopyOf(ContainerContents demo)
{
    ContainerContents copy{.metadata = std::move(demo.metadata)};
    for (StoredTensor& tensor : demo.tensors) {
        if (!tensor.name.ends_with("_proj.weight")) {
            copy.tensors.push_back(std::move(tensor));
            continue;
        }
        const Extent extent{tensor.shape.front(), tensor.shape.back()};
        const Extent grid = extent.inTiles(demoFp8Block);
        const auto source = std::make_shared<FaultyWeight>(tensor, extent);
        copy.tensors.push_back({tensor.name, DType::F8E4M3, tensor.shape, source});
        copy.tensors.push_back({tensor.name + "_scale_inv",
                                DType::F32,
                                {grid.rows, grid.cols},
                                source,
                                static_cast<std::uint64_t>(extent.area())});
    }
    return copy;
}

} // namespace quantloupe
