#pragma once

#include "core/base/byte_source.h"

namespace quantloupe {

/// Of all its bytes, as `sha256sum` prints it. Throws Error.
std::string sha256Of(const ByteSource& source);

} // namespace quantloupe
