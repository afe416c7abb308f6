#include "core/base/checksum.h"

#include <zlib.h>

#include <algorithm>

namespace quantloupe {

std::uint32_t checksumOf(const ByteSource& source, std::uint64_t length)
{
    constexpr std::uint64_t step = std::uint64_t{1} << 20;
    uLong sum = 0;
    for (std::uint64_t at = 0; at < length; at += step) {
        const std::string bytes = source.readText(at, std::min(step, length - at));
        sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    }
    return static_cast<std::uint32_t>(sum);
}

} // namespace quantloupe
