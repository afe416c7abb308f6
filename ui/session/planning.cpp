#include "ui/session/planning.h"

#include "core/jobs/plan_job.h"
#include "core/writing/assignment.h"
#include "ui/session/discard.h"
#include "ui/session/session.h"

#include <cmath>
#include <set>
#include <unordered_map>

namespace quantloupe {
namespace {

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
    return basis;
}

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

/// The candidates are the schemes that the plan uses, the smallest first.
PlanSolution storedSolution(const WindowMode& mode)
{
    const auto basis = std::make_shared<PlanBasis>(PlanBasis{.checkpoint = mode.checkpoint()});
    PlanSolution solution{.basis = basis, .pins = std::make_shared<Pins>(), .plan = mode.storedPlan()};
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
    std::ranges::sort(basis->uniform, {}, [](const auto& entry) { return entry.second.bitsPerWeight; });
    basis->grids = arrangeTensors(names);
    return solution;
}

void complete(PlanSolution& solution, const std::optional<Budget>& budget)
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

} // namespace

Planning::Planning(Session& session) : m_session(session)
{
    session.track(m_measureLane);
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, &Planning::changed);
    connect(&m_solveLane, &JobLane::failed, &session, &Session::failed);
    connect(&m_solveLane, &JobLane::finished, this, &Planning::changed);
    connect(&session, &Session::importanceChanged, this, &Planning::forget);
    connect(&session, &Session::checkpointChanged, this, [this] {
        m_budget.reset();
        m_pins = std::make_shared<Pins>();
        forget();
    });
    connect(&session, &Session::statusChanged, this, [this] {
        // No signal says that the session has cancelled the job, or that it has failed.
        if (m_state == State::Measuring && !m_measureLane.busy())
            setState(State::Stopped);
        measureIfDue();
    });
}

void Planning::setWanted(bool wanted)
{
    m_wanted = wanted;
    measureIfDue();
}

void Planning::setCandidates(const std::string& target, const std::string& schemes)
{
    if (target == m_target && schemes == m_schemes)
        return;
    m_target = target;
    m_schemes = schemes;
    m_pins = std::make_shared<Pins>();
    emit m_session.requested();
    forget();
}

void Planning::forget()
{
    m_measureLane.cancel();
    m_solveLane.cancel();
    discard(std::exchange(m_basis, nullptr));
    discard(std::exchange(m_solution, nullptr));
    setState(State::None);
    adoptStoredPlan();
    measureIfDue();
}

void Planning::adoptStoredPlan()
{
    if (!m_session.mode().storedPlan())
        return;
    m_solveLane.start([this, mode = m_session.mode().shared_from_this()](const std::stop_token&) {
        return [this, solution = std::make_shared<const PlanSolution>(storedSolution(*mode))] {
            m_solution = solution;
        };
    });
}

void Planning::measureIfDue()
{
    if (m_wanted && m_state == State::None && m_session.checkpoint() &&
        m_session.mode().offers(WindowMode::Feature::Measure) && !m_session.openingImportance())
        measure();
}

void Planning::measure()
{
    m_progress = {};
    PlanJob job{.checkpoint = m_session.mode().input(),
                .target = m_target,
                .importance = {.opened = m_session.importance()}};
    m_measureLane.start([this, job, device = m_session.device(), schemes = m_schemes,
                         progress = m_progress](const std::stop_token& stop) mutable {
        if (!schemes.empty())
            job.schemes = parseSchemes(schemes);
        PlanBasis measured = measureBasis(job, {.backend = {device}, .stop = stop, .onProgress = progress});
        return [this, basis = std::make_shared<const PlanBasis>(std::move(measured))] {
            m_basis = basis;
            m_state = State::Measured;
            m_ticking.stop();
            solve();
        };
    });
    setState(State::Measuring);
    emit m_session.statusChanged();
}

void Planning::cancel()
{
    m_measureLane.cancel();
    emit m_session.statusChanged();
}

void Planning::setBudget(const Budget& budget)
{
    if (m_budget && m_budget->kind == budget.kind && m_budget->limit == budget.limit)
        return;
    m_budget = budget;
    solve();
}

void Planning::pin(const std::vector<std::size_t>& tensors, const std::string& scheme)
{
    if (!m_basis)
        return;
    std::set<std::size_t> sets;
    for (const std::size_t tensor : tensors)
        sets.insert(m_basis->schemeSets.at(tensor));
    Pins pins = *m_pins;
    for (std::size_t tensor = 0; tensor < m_basis->schemeSets.size(); ++tensor) {
        if (!sets.contains(m_basis->schemeSets[tensor]))
            continue;
        const std::string& name = m_basis->nameOf(tensor);
        if (scheme.empty())
            pins.erase(name);
        else if (!m_basis->planner->choicesFor(name).empty())
            pins[name] = scheme;
    }
    m_pins = std::make_shared<const Pins>(std::move(pins));
    solve();
}

void Planning::clearPins()
{
    m_pins = std::make_shared<Pins>();
    solve();
}

void Planning::solve()
{
    if (m_basis) {
        PlanSolution asked{m_basis, m_pins};
        if (m_solution && m_solution->pins == m_pins)
            asked.frontier = m_solution->frontier;
        m_solveLane.start([this, asked, budget = m_budget](const std::stop_token&) {
            const auto solution = std::make_shared<PlanSolution>(asked);
            complete(*solution, budget);
            return [this, solution] {
                m_budget = m_budget.value_or(solution->budget);
                discard(std::exchange(m_solution, solution));
            };
        });
    }
    emit changed();
}

std::shared_ptr<const Plan> Planning::plan() const
{
    return m_solution && !solving() ? m_solution->plan : nullptr;
}

void Planning::setState(State state)
{
    m_state = state;
    if (state == State::Measuring)
        m_ticking.start();
    else
        m_ticking.stop();
    emit changed();
}

} // namespace quantloupe
