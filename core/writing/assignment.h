#pragma once

#include "core/checks/loaders.h"
#include "core/results/plan.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

/// What the user asked for.
struct SchemeChoice {
    std::optional<Scheme> scheme; ///< For every linear layer, unless there is a plan.
    std::optional<Plan> plan;
    std::vector<std::string> rules; ///< Each is GLOB=SCHEME, and overrides both. The last that matches wins.
    TensorFilter filter;            ///< What it leaves out is kept as it is.
    std::string layout;             ///< Empty for the plan's, or the default.
    std::string target; ///< The runtime that must load the output. Empty for the plan's, or for any.
};

struct Assignments {
    const OutputLayout* layout = nullptr;
    std::vector<Assignment> tensors; ///< One for each of the checkpoint's, in its order.
    std::vector<Finding> findings;
    std::vector<LoaderVerdict> loaders; ///< For each runtime that reads the layout.
};

/// From headers alone. Throws a usage Error for what cannot be written.
Assignments assignSchemes(const Checkpoint& checkpoint, const SchemeChoice& choice);

/// Before any scheme is chosen: the fused sets, and `whyKept` for all but what a plan may quantize and the
/// filter accepts. A `schemeSet` is accepted whole or not at all.
std::vector<Assignment> findQuantizable(const Checkpoint& checkpoint, const TensorFilter& filter,
                                        const OutputLayout& layout, std::optional<Loader> target);

} // namespace quantloupe
