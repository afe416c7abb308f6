#pragma once

#include "core/base/byte_source.h"

#include <functional>

namespace quantloupe {

/// Is told how many more bytes have been read.
using OnBytesRead = std::function<void(std::uint64_t)>;

/// Of all its bytes, as `sha256sum` prints it. Throws Error.
std::string sha256Of(const ByteSource& source, const OnBytesRead& onRead = {});
/// As `git hash-object` prints it.
std::string gitHashOf(const ByteSource& source, const OnBytesRead& onRead = {});

} // namespace quantloupe
