#include "core/planning/plan_rival.h"

namespace quantloupe {

const UniformPlan* rivalWithin(const Budget& budget, std::span<const UniformPlan> plans)
{
    const UniformPlan* best = nullptr;
    for (const UniformPlan& plan : plans) {
        const FrontierPoint& point = plan.second;
        const double cost =
            budget.kind == Budget::Kind::Bytes ? static_cast<double>(point.bytes) : point.bitsPerWeight;
        if (cost <= budget.limit && (best == nullptr || point.error < best->second.error))
            best = &plan;
    }
    return best;
}

} // namespace quantloupe
