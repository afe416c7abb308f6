#pragma once

#include "core/layouts/assembly.h"

namespace quantloupe {

inline constexpr Extent usualFp8Block{128, 128};

/// The config's `weight_block_size`. It is never guessed from shapes: 130 rows would make it 65.
std::optional<Extent> declaredFp8Block(const Assembly& assembly);

} // namespace quantloupe
