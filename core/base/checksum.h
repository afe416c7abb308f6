#pragma once

#include "core/base/byte_source.h"

namespace quantloupe {

/// The CRC-32 of the first `length` bytes. It shows whether a file was edited, not whether it was forged.
std::uint32_t checksumOf(const ByteSource& source, std::uint64_t length);

} // namespace quantloupe
