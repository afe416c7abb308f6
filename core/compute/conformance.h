#pragma once

#include "core/compute/backend.h"

#include <vector>

namespace quantloupe {

struct ConformanceResult {
    std::string subject;      ///< A scheme, or "dequantize".
    std::string disagreement; ///< The first one; empty if there is none.
};

/// Schemes that between them use every format, granularity, option and preset.
std::vector<std::string> conformanceSchemes();

/// Holds a backend against the scalar reference, on seeded panels that are ragged, tiny, wide, zero, huge,
/// subnormal, full of ties and not finite, with and without weights. disagreement.h has the rules.
ConformanceResult checkScheme(const Backend& backend, const std::string& scheme);
ConformanceResult checkDequantization(const Backend& backend);

/// A short selection of those checks that runs every kernel. Returns the first disagreement, if any.
std::string checkBriefly(const Backend& backend);

} // namespace quantloupe
