#pragma once

#include "core/analysis/finding.h"
#include "core/formats/scheme.h"

namespace quantloupe {

/// A note for each scheme that was typed as another tool names it, which says what it was taken as.
std::vector<Finding> notesOnSchemeNames(std::span<const Scheme> schemes);

} // namespace quantloupe
