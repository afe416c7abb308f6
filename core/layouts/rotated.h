#pragma once

#include "core/layouts/packed.h"

namespace quantloupe {

/// Whether there is a regular Hadamard matrix of that size here: 4, 16, 64 and so on, up to 65,536.
bool isHadamardGroup(std::int64_t size);

/// A weight that was rotated before it was quantized, as by ComfyUI's ConvRot: each group of columns was
/// multiplied by a regular Hadamard matrix. Its values are rotated back. Its planes are the stored ones.
class RotatedTensor final : public Tensor {
public:
    /// `group` divides the columns.
    RotatedTensor(const TensorInfo& info, Packing packing, std::int64_t group);

    void decode(const Rect& rect, float* out, DecodeContext& context) const override;
    const Planes* planes() const override { return m_stored.planes(); }

private:
    PackedTensor m_stored;
    std::int64_t m_group;
};

} // namespace quantloupe
