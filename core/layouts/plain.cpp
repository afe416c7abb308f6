#include "core/layouts/plain.h"

#include "core/base/error.h"
#include "core/formats/dtype_traits.h"

#include <cmath>
#include <cstring>

namespace quantloupe {
namespace {

/// Within its normal range, F32 keeps 24 bits of a value. Outside it, only a value that is exact will do.
void requireF32Range(const StoredTensor& stored, const std::byte* doubles, std::span<const float> rounded)
{
    for (std::size_t i = 0; i < rounded.size(); ++i) {
        if (std::isnormal(rounded[i]))
            continue;
        double value = 0;
        std::memcpy(&value, doubles + (i * sizeof value), sizeof value);
        if (std::isfinite(value) && value != rounded[i]) {
            throw inputError("Cannot decode {} in {}: the F64 value {:.3g} is too {} for F32, in which "
                             "quantloupe computes. Exclude the tensor, or bring its values into range.",
                             stored.name, stored.source->name(), value,
                             std::abs(value) < 1 ? "small" : "large");
        }
    }
}

} // namespace

void PlainTensor::decode(const Rect& rect, float* out, DecodeContext& context) const
{
    readFloats(m_stored, info().storedExtent(), rect, out, *context.codec, context.bytes);
}

void UnreadableTensor::decode(const Rect&, float*, DecodeContext&) const
{
    throw inputError("Cannot decode {}: {}.", info().name, info().unreadable);
}

void readFloats(const StoredTensor& stored, Extent matrix, const Rect& rect, float* out,
                const HostCodec& codec, std::vector<std::byte>& bytes)
{
    if (!canWiden(stored.dtype)) {
        throw inputError("Cannot decode {} in {}: {} values are not read.", stored.name,
                         stored.source->name(), dtypeName(stored.dtype));
    }
    if (stored.dtype == DType::F32) {
        stored.readRect(matrix, rect, reinterpret_cast<std::byte*>(out));
        return;
    }
    bytes.resize(byteCount(stored.dtype, rect.area()));
    stored.readRect(matrix, rect, bytes.data());
    codec.widen(stored.dtype, bytes.data(), rect.area(), out);
    if (stored.dtype == DType::F64)
        requireF32Range(stored, bytes.data(), std::span(out, rect.area()));
}

} // namespace quantloupe
