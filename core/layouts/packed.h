#pragma once

#include "core/formats/codec.h"
#include "core/layouts/tensor.h"

#include <array>
#include <functional>
#include <mutex>

namespace quantloupe {

/// Gives a byte for each element of a rectangle, densely. Called from many threads.
using CodeReader = std::function<void(const Rect& rect, std::uint8_t* out)>;
/// Gives a float for each tile of a rectangle of tiles, densely. Called from many threads.
using GridReader = std::function<void(const Rect& tiles, float* out)>;
/// Gives the column of tiles that each of `count` columns from `first` on belongs to.
using GroupReader = std::function<void(std::int64_t first, std::int64_t count, std::int32_t* out)>;

/// What each code stands for.
using Codebook = std::array<float, 256>;

/// code - offset
std::shared_ptr<const Codebook> unsignedCodebook(int offset = 0);
/// The two's complement of `bits` bits.
std::shared_ptr<const Codebook> signedCodebook(int bits);
/// For a float format of the table of number formats: "e2m1".
std::shared_ptr<const Codebook> floatCodebook(std::string_view format);

/// The zero point that does what `bias` does, but for rounding. 0 where the scale is.
inline float zeroPointOf(float bias, float scale)
{
    return scale == 0 ? 0 : -bias / scale;
}

/// NVFP4's second level: one factor for each matrix.
struct GlobalScale {
    std::string name; ///< "weight_scale_2"
    GridReader factors;
    bool divides = false;
    GridReader blockScales; ///< Without the factor.
};

/// A weight is (codebook[code] - zero) * scale * gain + bias, each step rounded to F32. Nearly every layout
/// is this, and differs only in where the parts are.
struct Packing {
    CodeReader codes;
    int codeBits = 4;
    std::shared_ptr<const Codebook> codebook;
    Extent tile;
    GridReader scales;
    GridReader zeros;  ///< May be empty.
    GridReader biases; ///< May be empty.
    /// Empty unless the columns of a tile may be scattered, as with GPTQ's act-order. It must refuse a group
    /// that is not in the grid. It is first called when the weight is read, and no more if they are in order.
    GroupReader groups;
    /// Tiles of `tile.cols` elements run on from row to row, and the grids are one row for each matrix.
    bool flattened = false;
    float gain = 1;
    std::optional<GlobalScale> global; ///< `scales` includes it.
};

/// Where tiles are scattered or run on, there is no grid to show, so Planes gives a scale for each element.
class PackedTensor final : public Tensor, public Planes {
public:
    PackedTensor(TensorInfo info, Packing packing);

    void decode(const Rect& rect, float* out, DecodeContext& context) const override;
    const Planes* planes() const override { return this; }

    Extent tile() const override { return hasGrid() ? m_packing.tile : Extent{1, 1}; }
    int codeBits() const override { return m_packing.codeBits; }
    void readScales(const Rect& tiles, float* out) const override;
    void readCodes(const Rect& rect, std::uint8_t* out) const override { m_packing.codes(rect, out); }
    std::span<const float> codeValues() const override;
    /// Biases count as zero points, by zeroPointOf().
    bool readZeroPoints(const Rect& tiles, float* out) const override;

    const Packing& packing() const { return m_packing; }
    bool isScattered() const;

private:
    class Grids;

    bool hasGrid() const { return !isScattered() && !m_packing.flattened; }
    bool wastesScales(const Rect& rect) const;

    Packing m_packing;
    Extent m_matrix;
    std::optional<float> m_firstValue; ///< Set if each code stands for one more than the code before.
    mutable std::once_flag m_groupsChecked;
    mutable bool m_isScattered = false;
};

} // namespace quantloupe
