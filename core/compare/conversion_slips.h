#pragma once

// Faults of converters that keep a tensor's values, but move or shift them.

#include "core/compare/sample.h"
#include "core/results/finding.h"

namespace quantloupe {

/// For a projection of queries or keys whose rows are the original's, in another order.
std::optional<Finding> findReorderedRows(const Examiner& examiner);

/// For a norm that is the original plus a whole number.
std::optional<Finding> findShiftedNorm(const Examiner& examiner);

} // namespace quantloupe
