#pragma once

#include "core/layouts/tensor.h"

namespace quantloupe {

/// An array whose elements are its values.
class PlainTensor final : public Tensor {
public:
    PlainTensor(TensorInfo info, StoredTensor stored) : Tensor(std::move(info)), m_stored(std::move(stored))
    {
    }

    void decode(const Rect& rect, float* out, DecodeContext& context) const override;
    const StoredTensor* plain() const override { return &m_stored; }

private:
    StoredTensor m_stored;
};

/// A weight that is listed, and whose TensorInfo::unreadable says why that is all.
class UnreadableTensor final : public Tensor {
public:
    using Tensor::Tensor;

    void decode(const Rect& rect, float* out, DecodeContext& context) const override;
};

/// A rectangle of any array that canWiden(), as F32. `bytes` is scratch space.
/// Throws an input Error for an F64 value beyond F32's range, which would pass for 0 or for infinity.
void readFloats(const StoredTensor& stored, Extent matrix, const Rect& rect, float* out,
                const HostCodec& codec, std::vector<std::byte>& bytes);

} // namespace quantloupe
