#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// The names of the checkpoint's tensors, after each REGEX=REPLACEMENT in turn. Throws a usage Error for a
/// wrong one.
std::vector<std::string> mappedNames(const Checkpoint& checkpoint, std::span<const std::string> maps);

} // namespace quantloupe
