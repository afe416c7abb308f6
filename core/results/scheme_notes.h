#pragma once

#include "core/formats/scheme.h"
#include "core/results/finding.h"

namespace quantloupe {

/// A note for each scheme that was typed as another tool names it, which says what it was taken as.
std::vector<Finding> notesOnSchemeNames(std::span<const Scheme> schemes);

} // namespace quantloupe
