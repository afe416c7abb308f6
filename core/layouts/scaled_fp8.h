#pragma once

#include "core/layouts/tensor.h"

namespace quantloupe {

/// What each of the 256 codes of an E4M3 or E5M2 type stands for.
std::span<const float> fp8CodeValues(DType dtype);

/// FP8 codes that are multiplied by a grid of scales, which has any float type.
class ScaledFp8Tensor final : public Tensor, public Planes {
public:
    /// `scales` holds a grid for each matrix, or one scale for them all.
    ScaledFp8Tensor(TensorInfo info, StoredTensor codes, StoredTensor scales, Extent tile);

    void decode(const Rect& rect, float* out, DecodeContext& context) const override;
    const Planes* planes() const override { return this; }

    Extent tile() const override { return m_tile; }
    int codeBits() const override { return 8; }
    void readScales(const Rect& tiles, float* out) const override;
    void readCodes(const Rect& rect, std::uint8_t* out) const override;
    std::span<const float> codeValues() const override { return fp8CodeValues(m_codes.dtype); }
    std::optional<DType> scaledFp8Type() const override { return m_codes.dtype; }

private:
    StoredTensor m_codes;
    StoredTensor m_scales;
    Extent m_tile;
};

} // namespace quantloupe
