#pragma once

// The runtimes that a plan can keep to, and the schemes that it chooses from.

#include "core/writing/output_layout.h"

namespace quantloupe {

/// What a runtime's loader asks of a checkpoint, beyond what its layout does.
struct PlanTarget {
    std::string_view name; ///< Empty where any runtime will do.
    std::string_view title;
    std::string_view loads; ///< For refusals.
    /// The experts of all layers need one scheme, and not only those of each.
    bool tiesAllExperts = false;
    /// `forExperts` asks about the routed experts, which have loaders of their own.
    bool (*accepts)(const Scheme& scheme, const OutputLayout& layout, bool forExperts) = nullptr;
};

/// Those that have a name.
std::span<const PlanTarget> planTargets();

struct PlanCandidates {
    const PlanTarget* target = nullptr;
    const OutputLayout* layout = nullptr;
    std::vector<Scheme> schemes;
};

/// Without `schemes`, a range that the target loads, with scales of `modelDtype`. Throws a usage Error for an
/// unknown target, and for a scheme that the layout cannot hold or the target cannot load.
PlanCandidates chooseCandidates(std::vector<Scheme> schemes, std::string_view target, std::string_view layout,
                                std::string_view modelDtype);

} // namespace quantloupe
