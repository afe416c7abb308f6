#pragma once

#include "core/compute/estimate.h"
#include "core/formats/scheme.h"
#include "core/importance/importance.h"
#include "core/results/plan.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

struct Budget {
    enum class Kind : std::uint8_t { BitsPerWeight, Bytes };

    Kind kind = Kind::BitsPerWeight;
    double limit = 0;
};

struct CopiedChoices;

struct PlanRequest {
    std::vector<Scheme> schemes; ///< Empty for those of the target.
    std::string target;          ///< A loaderName(), or "".
    std::string layout;          ///< Empty for the default.
    TensorFilter filter;
    std::shared_ptr<const Importance> importance; ///< May be null.
    /// If no plan can meet it, measure() throws before it reads the weights, or with many layers soon after.
    std::optional<Budget> budget;
    /// If not null, each tensor has just one choice: the copy's, or else the nearest of the candidates.
    std::shared_ptr<const CopiedChoices> like;
};

Workload workloadOf(const Checkpoint& checkpoint, const PlanRequest& request);

/// Tensors whose scheme the user has chosen: a name, and a candidate's text or keepScheme.
using Pins = std::map<std::string, std::string>;

struct FrontierPoint {
    std::uint64_t bytes = 0; ///< Close to the plan's, whose config and headers may differ a little.
    double bitsPerWeight = 0;
    double error = 0;
};

/// What each candidate costs and loses on each tensor. Immutable; plans come from it without reading weights.
class Planner {
public:
    /// Reads the weights once. Throws Error.
    static std::shared_ptr<const Planner> measure(std::shared_ptr<const Checkpoint> checkpoint,
                                                  const PlanRequest& request, const Execution& execution);
    /// Throws the Errors of measure() that the headers alone show.
    static void requirePossible(std::shared_ptr<const Checkpoint> checkpoint, const PlanRequest& request);

    virtual ~Planner() = default;

    /// The texts of the schemes that a tensor may have, keepScheme too. Empty if it is not planned.
    virtual std::vector<std::string> choicesFor(const std::string& tensor) const = 0;
    /// Assignment::schemeSet for each of the checkpoint's tensors.
    virtual std::vector<std::size_t> schemeSets() const = 0;
    /// The least error within the budget. Throws a usage Error that names the least budget if none fits.
    virtual Plan solve(const Budget& budget, const Pins& pins = {}) const = 0;
    /// The best plans from the smallest to the largest, thinned to a few hundred.
    virtual std::vector<FrontierPoint> frontier(const Pins& pins = {}) const = 0;
    /// Each candidate on every tensor that can take it, to set plans against.
    virtual std::vector<std::pair<std::string, FrontierPoint>> uniformPlans() const = 0;
};

} // namespace quantloupe
