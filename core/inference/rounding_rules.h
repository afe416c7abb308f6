#pragma once

// Which scheme and scale rounds each input and each layer's KV cache, from the options and the config.

#include "core/inference/runtime_rounding.h"
#include "core/layouts/static_scales.h"

#include <map>
#include <unordered_map>

namespace quantloupe {

struct RoundingRule {
    Scheme scheme;
    /// Empty if the scales are dynamic. Several are for the heads, and share the columns equally.
    std::vector<StaticScale> scales;
    std::optional<float> bound; ///< As in DeclaredRounding.
    std::string subject;        ///< The name under which its clipping is counted.
};

struct RoundingRules {
    std::unordered_map<std::string, RoundingRule> ofInput; ///< By the weight's name.
    std::map<std::pair<std::int64_t, RuntimeRounding::Cached>, RoundingRule> ofCache; ///< By layer.
    std::optional<RoundingRule> ofOtherCaches;

    /// The distinct roundings, such as "e4m3:tensor (static)".
    std::vector<std::string> inputTexts;
    std::string cacheText;
    /// Each message is the rest of a sentence that starts with the candidate's name.
    std::vector<Finding> findings;
};

/// Throws Error if the copy needs more at run time than its weights and rounded activations.
RoundingRules roundingRulesOfCopy(const Checkpoint& copy, const RoundingOptions& options);
RoundingRules roundingRulesOfAssignments(const Checkpoint& original, const Assignments& assignments,
                                         const RoundingOptions& options);

} // namespace quantloupe
