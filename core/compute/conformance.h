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
/// subnormal, full of ties and not finite, with and without weights. Scales, codes and counts must be equal,
/// and sums within 1e-5.
ConformanceResult checkScheme(const Backend& backend, const std::string& scheme);
ConformanceResult checkDequantization(const Backend& backend);

/// By the same rules, the first thing that differs, after `place`; empty if nothing does.
std::string disagreementOf(const std::string& place, const ValueStats& found, const ValueStats& expected);
std::string disagreementOf(const std::string& place, const ErrorStats& found, const ErrorStats& expected);

} // namespace quantloupe
