#pragma once

#include "core/compare/pairing.h"
#include "core/results/pooled_map.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// As poolAnalysisMaps(): the copy's stored scales, and the SQNR of its tiles against the original, under
/// the original's names.
std::vector<PooledMap> poolComparisonMaps(const Pairing& pairing, const Analysis& comparison,
                                          std::uint64_t bytes, const Execution& execution);

} // namespace quantloupe
