#pragma once

// `plan --like`: how a quantized copy stores each tensor, and the candidates that come nearest to that.

#include "core/planning/cost_table.h"

namespace quantloupe {

struct CopiedChoices {
    struct Choice {
        std::string stored; ///< To show: "IQ2_XXS", "gptq".
        std::string scheme; ///< keepScheme, a scheme's text, or empty where no scheme makes that storage.
        double bits = 0;    ///< For each weight.
    };

    std::string title;
    const OutputLayout* layout = nullptr; ///< The copy's own, if `quantize` can write that.
    std::map<std::string, Choice> byName; ///< By the original's names.
};

/// From headers and a few zero points. Throws a usage Error if no tensor has a quantized counterpart.
std::shared_ptr<const CopiedChoices> readCopiedChoices(const Checkpoint& original, const Checkpoint& copy);

/// Appends the copy's schemes that the layout holds.
void offerCopiedSchemes(const CopiedChoices& copy, PlanCandidates& candidates);

/// Leaves each set one choice: the copy's, or else the one that is nearest in size. Findings say where.
void restrictToCopy(CostTable& table, const CopiedChoices& copy);

} // namespace quantloupe
