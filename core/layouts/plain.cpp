#include "core/layouts/plain.h"

#include "core/base/error.h"
#include "core/formats/dtype_traits.h"

namespace quantloupe {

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
}

} // namespace quantloupe
