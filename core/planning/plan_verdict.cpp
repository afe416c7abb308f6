#include "core/planning/plan_verdict.h"

#include "core/base/text.h"

#include <fmt/core.h>

namespace quantloupe {

std::string planVerdict(const Plan& plan)
{
    return fmt::format("The plan has {:.3f} bits per weight, and the whole output is {} ({} bytes).",
                       plan.bitsPerWeight, bytesText(plan.bytes), countText(plan.bytes));
}

std::string planRivalText(const Plan& plan, const Budget& budget, std::span<const UniformPlan> uniformPlans)
{
    const UniformPlan* fitting = rivalWithin(budget, uniformPlans);
    if (fitting == nullptr)
        return "No single candidate fits this budget.";
    const auto& [scheme, best] = *fitting;
    const std::string rival =
        fmt::format("the best single scheme that fits, {} at {:.2f} bits", scheme, best.bitsPerWeight);
    const std::string_view measure = plan.measure == weightedMeasure ? "weighted error" : "relative error";
    if (plan.error < best.error) {
        return fmt::format("The {} is {:.1f}% less than with {}.", measure,
                           100 * (1 - (plan.error / best.error)), rival);
    }
    // Pinned tensors can make a plan worse than a single scheme.
    constexpr double leastVisibleRatio = 1.001;
    if (best.error > 0 && plan.error > leastVisibleRatio * best.error) {
        return fmt::format("The {} is {:.1f}% more than with {}.", measure,
                           100 * ((plan.error / best.error) - 1), rival);
    }
    return fmt::format("No mix does better than {}.", rival);
}

} // namespace quantloupe
