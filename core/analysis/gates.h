#pragma once

#include "core/analysis/result.h"

namespace quantloupe {

/// `--min-sqnr`: an error finding for each tensor and scheme below `minimumDb`. No error at all passes,
/// and a finite value that decodes to NaN or infinity fails.
std::vector<Finding> gateOnSqnr(const Analysis& analysis, double minimumDb);

} // namespace quantloupe
