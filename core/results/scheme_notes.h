#pragma once

#include "core/formats/scheme.h"
#include "core/results/finding.h"

namespace quantloupe {

/// A note for each scheme that was typed as another tool names it, which says what it was taken as.
std::vector<Finding> notesOnSchemeNames(std::span<const Scheme> schemes);

/// A matrix, by its name and its number of columns.
using NamedWidth = std::pair<std::string_view, std::int64_t>;

/// One for each type that stands in for the scheme, where rows are no multiple of its blocks.
std::vector<Finding> notesOnFallbacks(const Scheme& scheme, std::span<const NamedWidth> matrices);

} // namespace quantloupe
