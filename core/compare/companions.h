#pragma once

#include "core/opening/checkpoint.h"

namespace quantloupe {

/// A tokenizer, chat template, config entry or other file that the copy has changed or lost.
std::vector<Finding> compareCompanions(const Checkpoint& original, const Checkpoint& other);

} // namespace quantloupe
