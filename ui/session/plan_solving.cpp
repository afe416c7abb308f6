#include "ui/session/plan_solving.h"

#include "core/base/error.h"
#include "core/planning/plan_file.h"
#include "core/planning/smallest_plan.h"
#include "core/planning/targets.h"
#include "core/writing/quantize.h"

#include <cmath>
#include <set>
#include <unordered_map>

namespace quantloupe {
namespace {

/// 4.5 bits. If the smallest plan is about that large already, a little more than that plan.
Budget firstBudget(const std::vector<FrontierPoint>& frontier)
{
    const double least = frontier.empty() ? 0 : frontier.front().bitsPerWeight;
    return {.limit = std::max(4.5, (std::round(4 * least) + 1) / 4)};
}

void listChoices(PlanSolution& solution)
{
    const PlanBasis& basis = *solution.basis;
    solution.choices.resize(basis.checkpoint->tensors.size());
    std::unordered_map<std::string_view, const PlannedTensor*> planned;
    for (std::size_t index = 0; solution.plan && index < solution.plan->tensors.size(); ++index)
        planned[solution.plan->tensors[index].name] = &solution.plan->tensors[index];
    for (std::size_t tensor = 0; tensor < solution.choices.size(); ++tensor)
        solution.choices[tensor] = {planned[basis.nameOf(tensor)],
                                    solution.pins->contains(basis.nameOf(tensor))};
}

/// By each scheme's own bits. Those of its uniform plan also count the layers that it does not fit.
void sortByBits(std::vector<std::pair<std::string, FrontierPoint>>& uniform)
{
    constexpr Extent usualMatrix{.rows = 4096, .cols = 4096};
    std::ranges::stable_sort(
        uniform, {}, [&](const auto& entry) { return parseScheme(entry.first).storedBits(usualMatrix); });
}

std::uint64_t bitsOfAssignment(const Assignment& assignment)
{
    const TensorInfo& info = assignment.tensor->info();
    if (!assignment.scheme || info.elements() == 0)
        return 8 * info.storedBytes;
    const Extent matrix = info.viewExtent();
    return assignment.scheme->storedBits(matrix) *
           static_cast<std::uint64_t>(info.elements() / matrix.area());
}

} // namespace

PlanJob planJobOf(const CheckpointInput& model, const PlanSettings& settings)
{
    PlanJob job{.checkpoint = model, .target = settings.target, .layout = settings.layout};
    job.filter = {settings.include, settings.exclude};
    if (!settings.schemes.empty())
        job.schemes = parseSchemes(settings.schemes);
    if (!settings.like.empty())
        job.like = CheckpointInput{settings.like};
    return job;
}

PlanBasis measureBasis(const PlanJob& job, const JobContext& context)
{
    const auto& checkpoint = job.checkpoint.opened;
    PlanBasis basis{checkpoint, measurePlanner(job, context)};
    std::vector<NumberedName> names;
    for (std::size_t tensor = 0; tensor < checkpoint->tensors.size(); ++tensor) {
        if (basis.planner->choicesFor(basis.nameOf(tensor)).empty())
            continue;
        names.push_back({tensor, basis.nameOf(tensor)});
        basis.elements += static_cast<double>(checkpoint->tensors[tensor]->info().elements());
    }
    basis.grids = arrangeTensors(names);
    basis.schemeSets = basis.planner->schemeSets();
    basis.uniform = basis.planner->uniformPlans();
    sortByBits(basis.uniform);
    return basis;
}

std::vector<RuntimeReach> findReaches(const CheckpointInput& model, const PlanSettings& settings,
                                      const std::stop_token& stop)
{
    std::vector<std::string> targets{""};
    for (const PlanTarget& target : planTargets())
        targets.emplace_back(target.name);
    std::vector<RuntimeReach> reaches;
    for (const std::string& target : targets) {
        if (stop.stop_requested())
            throw Cancelled();
        try {
            const PlanJob job = planJobOf(model, settings);
            const PlanRequest request{
                .schemes = job.schemes, .target = target, .layout = job.layout, .filter = job.filter};
            reaches.push_back({target, smallestPlan(model.opened, request)});
        } catch (const Error&) {
            continue; // If the user chooses this runtime, measuring says why.
        }
    }
    return reaches;
}

void completeSolution(PlanSolution& solution, const std::optional<Budget>& budget)
{
    const PlanBasis& basis = *solution.basis;
    try {
        if (solution.frontier.empty())
            solution.frontier = basis.planner->frontier(*solution.pins);
        solution.budget = budget.value_or(firstBudget(solution.frontier));
        solution.plan = std::make_shared<const Plan>(basis.planner->solve(solution.budget, *solution.pins));
    } catch (const Error& error) {
        solution.refusal = error.what();
    }
    listChoices(solution);
}

PlanSolution fixedSolution(const std::shared_ptr<const Checkpoint>& checkpoint,
                           std::shared_ptr<const Plan> plan)
{
    const auto basis = std::make_shared<PlanBasis>(PlanBasis{.checkpoint = checkpoint});
    PlanSolution solution{.basis = basis, .pins = std::make_shared<Pins>(), .plan = std::move(plan)};
    listChoices(solution);
    std::vector<NumberedName> names;
    std::set<std::string_view> seen{keepScheme};
    for (std::size_t tensor = 0; tensor < solution.choices.size(); ++tensor) {
        const PlannedTensor* planned = solution.choices[tensor].planned;
        if (planned == nullptr || planned->elements == 0)
            continue;
        names.push_back({tensor, planned->name});
        if (seen.insert(planned->scheme).second) {
            const double bits =
                8 * static_cast<double>(planned->bytes) / static_cast<double>(planned->elements);
            basis->uniform.emplace_back(planned->scheme, FrontierPoint{.bitsPerWeight = bits});
        }
    }
    std::ranges::stable_sort(basis->uniform, {},
                             [](const auto& entry) { return entry.second.bitsPerWeight; });
    basis->grids = arrangeTensors(names);
    return solution;
}

Plan readPlanFor(const Checkpoint& checkpoint, const fs::path& file)
{
    Plan plan = readPlan(file);
    const Assignments assignments = assignSchemes(checkpoint, {.plan = plan});
    std::unordered_map<std::string_view, const Assignment*> assignmentOf;
    for (const Assignment& assignment : assignments.tensors)
        assignmentOf[assignment.tensor->info().name] = &assignment;
    std::uint64_t bits = 0;
    std::uint64_t elements = 0;
    for (PlannedTensor& tensor : plan.tensors) {
        const Assignment* assignment = assignmentOf[tensor.name];
        if (assignment == nullptr)
            continue;
        tensor.scheme = assignment->scheme ? assignment->scheme->text : std::string(keepScheme);
        tensor.elements = static_cast<std::uint64_t>(assignment->tensor->info().elements());
        tensor.bytes = bitsOfAssignment(*assignment) / 8;
        bits += bitsOfAssignment(*assignment);
        elements += tensor.elements;
    }
    plan.layout = assignments.layout->name;
    plan.bytes = quantizedBytes(checkpoint, assignments);
    plan.bitsPerWeight = static_cast<double>(bits) / std::max(static_cast<double>(elements), 1.0);
    plan.findings = assignments.findings;
    return plan;
}

} // namespace quantloupe
