#include "core/planning/planner.h"

#include "core/analysis/workload.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/planning/cost_table.h"
#include "core/planning/knapsack.h"
#include "core/planning/smallest_plan.h"
#include "core/scheduling/parallel.h"
#include "core/writing/quantize.h"

#include <cmath>

namespace quantloupe {
namespace {

constexpr std::size_t frontierPoints = 400;
/// A gap below this share of the error is less than the error's own rounding.
constexpr double negligibleGap = 1e-5;

/// With few sets, a few bytes of config can decide between plans that differ much. So plans up to this far
/// over the estimated room have their size worked out, the best first.
constexpr std::size_t fewSets = 24;
constexpr std::int64_t doubtfulBytes = 4096;
constexpr int doubtfulPlans = 100;
/// With many, room is left for the config to name each, so that the first solution usually fits.
constexpr std::int64_t configBytesOfSet = 8;

/// With more layers, laying out the smallest plan takes long enough to do beside the measuring.
constexpr std::size_t manyLayers = 10'000;

class TablePlanner final : public Planner {
public:
    /// With `mayWorkAhead`, another thread may lay out the smallest plan. It reads nothing that measuring
    /// changes.
    TablePlanner(std::shared_ptr<const Checkpoint> checkpoint, const PlanRequest& request,
                 bool mayWorkAhead = false)
        : m_checkpoint(std::move(checkpoint)), m_filter(request.filter),
          m_table(tabulateSizes(*m_checkpoint, request)), m_importance(request.importance)
    {
        for (const CostTable::Layer& layer : m_table.layers)
            m_elements += static_cast<double>(m_table.infoOf(layer).elements());
        const Knapsack::Solution smallest = knapsackFor(Budget::Kind::Bytes, {}).cheapest();
        m_leastCost = smallest.cost;
        auto findOverhead = [this, plan = unsizedPlanOf(smallest)]() mutable {
            return static_cast<std::int64_t>(sized(std::move(plan)).bytes) - m_leastCost;
        };
        if (mayWorkAhead && m_table.layers.size() > manyLayers)
            m_overheadBytes = onAnotherThread(std::move(findOverhead));
        else
            m_overheadBytes = std::async(std::launch::deferred, std::move(findOverhead));
        requireReachable(request.budget);
    }

    /// A budget of bytes passes for as long as another thread is laying out the smallest plan.
    void requireReachable(const std::optional<Budget>& budget) const
    {
        if (!budget)
            return;
        if (budget->kind == Budget::Kind::BitsPerWeight) {
            capacityInBits(knapsackFor(budget->kind, {}), budget->limit, false);
        } else if (m_overheadBytes.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
            if (const std::int64_t least = m_leastCost + overheadBytes();
                least > wholeCapacity(budget->limit))
                throw tooFewBytes(wholeCapacity(budget->limit), least, false);
        }
    }

    void measureErrors(const PlanRequest& request, const Execution& execution)
    {
        m_backend = execution.backend->name();
        Execution watchful = execution;
        if (request.budget && request.budget->kind == Budget::Kind::Bytes) {
            watchful.beforeBatch = [&] {
                requireReachable(request.budget);
                if (execution.beforeBatch)
                    execution.beforeBatch();
            };
        }
        tabulateErrors(m_table, *m_checkpoint, request, watchful);
        forbidKeepingExperts(m_table);
        if (execution.fallback)
            m_table.findings.push_back(*execution.fallback);
    }

    std::vector<std::string> choicesFor(const std::string& tensor) const override
    {
        std::vector<std::string> texts;
        if (const CostTable::Layer* layer = findLayer(tensor)) {
            for (std::uint32_t choice = 0; choice <= m_table.keep(); ++choice) {
                if (m_table.sets[layer->set].isOpenTo[choice])
                    texts.emplace_back(m_table.textOf(choice));
            }
        }
        return texts;
    }

    std::vector<std::size_t> schemeSets() const override
    {
        std::vector<std::size_t> sets;
        sets.reserve(m_table.allKept.size());
        for (const Assignment& tensor : m_table.allKept)
            sets.push_back(tensor.schemeSet);
        return sets;
    }

    Plan solve(const Budget& budget, const Pins& pins) const override
    {
        const Knapsack knapsack = knapsackFor(budget.kind, pins);
        return budget.kind == Budget::Kind::Bytes
                   ? solveForBytes(knapsack, budget.limit, !pins.empty())
                   : planOf(knapsack.solve(capacityInBits(knapsack, budget.limit, !pins.empty())));
    }

    std::vector<FrontierPoint> frontier(const Pins& pins) const override
    {
        const Knapsack knapsack = knapsackFor(Budget::Kind::BitsPerWeight, pins);
        const auto upgrades = knapsack.upgrades();
        Knapsack::Picks picks = knapsack.cheapest().picks;
        std::vector<FrontierPoint> points{estimateOf(picks)};
        const std::size_t steps = std::min(upgrades.size(), frontierPoints);
        for (std::size_t step = 1, next = 0; step <= steps; ++step) {
            for (; next < step * upgrades.size() / steps; ++next)
                picks[upgrades[next].item] = knapsack.optionOf(upgrades[next]).id;
            points.push_back(estimateOf(picks));
        }
        return points;
    }

    std::vector<std::pair<std::string, FrontierPoint>> uniformPlans() const override
    {
        std::vector<std::pair<std::string, FrontierPoint>> plans;
        for (std::uint32_t choice = 0; choice < m_table.keep(); ++choice) {
            Knapsack::Picks picks;
            for (const CostTable::Set& set : m_table.sets)
                picks.push_back(set.isOpenTo[choice] ? choice : standInFor(choice, set));
            if (std::ranges::find(picks, choice) != picks.end())
                plans.emplace_back(m_table.textOf(choice), estimateOf(picks));
        }
        return plans;
    }

private:
    /// Other layouts keep a layer that a scheme does not fit. A GGUF gives it another type, so it counts with
    /// the measured type that is nearest in size.
    std::uint32_t standInFor(std::uint32_t choice, const CostTable::Set& set) const
    {
        const auto bitsOfChoice = [&](std::uint32_t index) {
            constexpr Extent largestBlock{1, 256};
            return static_cast<std::int64_t>(m_table.candidates.schemes[index].storedBits(largestBlock));
        };
        const auto distanceOf = [&](std::uint32_t index) {
            return std::abs(bitsOfChoice(index) - bitsOfChoice(choice));
        };
        std::uint32_t nearest = m_table.keep();
        for (std::uint32_t other = 0; other < m_table.keep() && m_table.candidates.layout->isGguf();
             ++other) {
            if (set.isOpenTo[other] && (nearest == m_table.keep() || distanceOf(other) < distanceOf(nearest)))
                nearest = other;
        }
        return nearest;
    }

    static std::int64_t costIn(Budget::Kind kind, const ChoiceCost& cost)
    {
        return static_cast<std::int64_t>(kind == Budget::Kind::Bytes ? cost.bytes + cost.headerBytes
                                                                     : cost.bits);
    }

    /// Rounds down, and leaves room to add to it.
    static std::int64_t wholeCapacity(double limit)
    {
        return static_cast<std::int64_t>(std::clamp(limit, 0.0, 0x1p61));
    }

    const CostTable::Layer* findLayer(const std::string& name) const
    {
        const auto nameOf = [this](const CostTable::Layer& layer) -> std::string_view {
            return m_table.infoOf(layer).name;
        };
        const auto layer = std::ranges::lower_bound(m_table.layers, name, naturalLess, nameOf);
        return layer != m_table.layers.end() && nameOf(*layer) == name ? &*layer : nullptr;
    }

    Knapsack knapsackFor(Budget::Kind kind, const Pins& pins) const
    {
        std::vector<std::vector<Knapsack::Option>> items(m_table.sets.size());
        for (std::size_t index = 0; index < items.size(); ++index) {
            const CostTable::Set& set = m_table.sets[index];
            items[index].reserve(set.costs.size());
            for (std::uint32_t choice = 0; choice < set.costs.size(); ++choice) {
                if (set.isOpenTo[choice])
                    items[index].push_back(
                        {costIn(kind, set.costs[choice]), set.costs[choice].error, choice});
            }
        }
        for (const auto& pin : pins) {
            const CostTable::Layer* layer = findLayer(pin.first);
            if (layer == nullptr)
                throw usageError("{} is not among the planned tensors.", pin.first);
            std::erase_if(items[layer->set],
                          [&](const auto& option) { return m_table.textOf(option.id) != pin.second; });
            if (items[layer->set].empty()) {
                throw usageError(
                    "{} cannot be pinned to {}: its shape forbids it, or it shares its scheme with "
                    "a tensor that is pinned otherwise.",
                    pin.first, pin.second);
            }
        }
        return Knapsack(std::move(items));
    }

    double bitsPerWeightOf(std::int64_t bits) const { return static_cast<double>(bits) / m_elements; }

    std::int64_t capacityInBits(const Knapsack& knapsack, double limit, bool hasPins) const
    {
        // The product may be rounded either way; what counts is the quotient that the plan states.
        std::int64_t capacity = wholeCapacity(limit * m_elements) + 1;
        while (capacity > 0 && bitsPerWeightOf(capacity) > limit)
            --capacity;
        if (const std::int64_t least = knapsack.cheapest().cost; least > capacity) {
            throw usageError("No plan fits {} bits per weight: with these {} the least is {:.3f}.", limit,
                             hasPins ? "pins" : "candidates",
                             std::ceil(1000 * bitsPerWeightOf(least)) / 1000);
        }
        return capacity;
    }

    static Error tooFewBytes(std::int64_t most, std::int64_t least, bool hasPins)
    {
        return usageError("No plan fits {} bytes: with these {} the least is {} bytes ({}).", countText(most),
                          hasPins ? "pins" : "candidates", countText(least), bytesText(least));
    }

    /// Config, index and headers are not a sum over the layers, so each solution's true size is checked.
    Plan solveForBytes(const Knapsack& knapsack, double limit, bool hasPins) const
    {
        const std::int64_t most = wholeCapacity(limit);
        const std::int64_t leastCost = knapsack.cheapest().cost;
        int patience = m_table.sets.size() <= fewSets ? doubtfulPlans : 0;
        std::int64_t capacity = most - overheadBytes() +
                                (patience > 0 ? doubtfulBytes : -configBytesOfSet * std::ssize(m_table.sets));
        for (double caution = 1.1;;) {
            const Knapsack::Solution solution = knapsack.solve(std::max(capacity, leastCost));
            Plan plan = planOf(solution);
            const auto bytes = static_cast<std::int64_t>(plan.bytes);
            if (bytes <= most)
                return plan;
            if (solution.cost == leastCost)
                throw tooFewBytes(most, bytes, hasPins);
            if (patience-- > 0) {
                capacity = solution.cost - 1;
            } else {
                capacity = solution.cost - wholeCapacity(caution * static_cast<double>(bytes - most));
                caution *= 2;
            }
        }
    }

    /// Takes the way that `quantize --plan` does, so the size is exact, and its remarks on loaders are known.
    Plan sized(Plan plan) const
    {
        SchemeChoice choice{.plan = std::move(plan), .filter = m_filter};
        const bool keepsAll = std::ranges::all_of(
            choice.plan->tensors, [](const PlannedTensor& tensor) { return tensor.scheme == keepScheme; });
        const Assignments assignments = keepsAll ? Assignments{m_table.candidates.layout, m_table.allKept}
                                                 : assignSchemes(*m_checkpoint, choice);
        plan = std::move(*choice.plan);
        plan.bytes = quantizedBytes(*m_checkpoint, assignments);
        std::ranges::copy(assignments.findings, std::back_inserter(plan.findings));
        return plan;
    }

    /// What the smallest plan's output holds beyond the table's costs: other tensors and other files.
    std::int64_t overheadBytes() const { return m_overheadBytes.get(); }

    ChoiceCost totalOf(const Knapsack::Picks& picks) const
    {
        ChoiceCost total;
        for (std::size_t set = 0; set < picks.size(); ++set)
            total += m_table.sets[set].costs[picks[set]];
        return total;
    }

    FrontierPoint estimateOf(const Knapsack::Picks& picks) const
    {
        const ChoiceCost total = totalOf(picks);
        return {static_cast<std::uint64_t>(costIn(Budget::Kind::Bytes, total) + overheadBytes()),
                bitsPerWeightOf(costIn(Budget::Kind::BitsPerWeight, total)), total.error};
    }

    Plan planOf(const Knapsack::Solution& solution) const { return sized(unsizedPlanOf(solution)); }

    Plan unsizedPlanOf(const Knapsack::Solution& solution) const
    {
        const ChoiceCost total = totalOf(solution.picks);
        Plan plan{.checkpoint = m_checkpoint->title,
                  .backend = m_backend,
                  .layout = std::string(m_table.candidates.layout->name),
                  .target =
                      std::string(m_table.candidates.target ? loaderName(*m_table.candidates.target) : ""),
                  .measure = m_table.measure,
                  .bitsPerWeight = bitsPerWeightOf(costIn(Budget::Kind::BitsPerWeight, total)),
                  .error = total.error,
                  .findings = m_table.findings};
        if (m_table.usesImportance) {
            plan.importanceFile = m_importance->path().filename().string();
            plan.importanceSha256 = m_importance->sha256();
        }
        plan.tensors.reserve(m_table.layers.size());
        for (const CostTable::Layer& layer : m_table.layers) {
            const TensorInfo& info = m_table.infoOf(layer);
            const std::uint32_t choice = solution.picks[layer.set];
            plan.tensors.push_back({info.name, std::string(m_table.textOf(choice)),
                                    static_cast<std::uint64_t>(info.elements()), layer.costs[choice].bytes,
                                    layer.costs[choice].error});
        }
        if (solution.gap > negligibleGap * total.error) {
            plan.findings.push_back(
                {FindingCode::PlanNearBest, Severity::Note, std::nullopt,
                 fmt::format(
                     "The search stopped early. No plan within the budget has over {:.2g}% less error.",
                     100 * solution.gap / total.error)});
        }
        return plan;
    }

    std::shared_ptr<const Checkpoint> m_checkpoint;
    TensorFilter m_filter;
    CostTable m_table;
    std::string m_backend;
    std::shared_ptr<const Importance> m_importance;
    double m_elements = 0;
    std::int64_t m_leastCost = 0; ///< In bytes.
    /// Last, so that its thread ends before the rest is destroyed.
    std::shared_future<std::int64_t> m_overheadBytes;
};

} // namespace

Workload workloadOf(const Checkpoint& checkpoint, const PlanRequest& request)
{
    const PlanCandidates candidates = chooseCandidates(request.schemes, request.target, request.layout, {});
    return workloadOf(checkpoint, AnalysisRequest{.schemes = candidates.schemes, .filter = request.filter});
}

std::shared_ptr<const Planner> Planner::measure(std::shared_ptr<const Checkpoint> checkpoint,
                                                const PlanRequest& request, const Execution& execution)
{
    auto planner = std::make_shared<TablePlanner>(std::move(checkpoint), request, execution.threads != 1);
    planner->measureErrors(request, execution);
    return planner;
}

void Planner::requirePossible(std::shared_ptr<const Checkpoint> checkpoint, const PlanRequest& request)
{
    const TablePlanner unmeasured(std::move(checkpoint), request);
}

FrontierPoint smallestPlan(std::shared_ptr<const Checkpoint> checkpoint, const PlanRequest& request)
{
    return TablePlanner(std::move(checkpoint), request).frontier({}).front();
}

} // namespace quantloupe
