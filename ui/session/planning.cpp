#include "ui/session/planning.h"

#include "core/jobs/transfer.h"
#include "ui/session/discard.h"
#include "ui/session/plan_solving.h"
#include "ui/session/session.h"

#include <set>

namespace quantloupe {

Planning::Planning(Session& session) : m_session(session)
{
    for (JobLane* lane : {&m_measureLane, &m_surveyLane, &m_fileLane})
        session.track(*lane);
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, &Planning::changed);
    connect(&m_solveLane, &JobLane::failed, &session, &Session::failed);
    connect(&m_solveLane, &JobLane::finished, this, &Planning::changed);
    connect(&session, &Session::importanceChanged, this, [this] {
        if (m_file.empty())
            forget();
    });
    connect(&session, &Session::referenceChanged, this, &Planning::adoptReference);
    connect(&session, &Session::comparisonChanged, this, &Planning::adoptFilter);
    connect(&session, &Session::statusChanged, this, &Planning::followStatus);
}

void Planning::adoptReference()
{
    m_sessionFilter = m_session.opener().rules().filter;
    m_settings.include = m_sessionFilter.include;
    m_settings.exclude = m_sessionFilter.exclude;
    m_settings.like.clear();
    m_budget.reset();
    const auto& model = m_session.reference().opened;
    m_unit = model && model->fileBytes >= 4'000'000'000 ? SizeUnit{"GB", 1e9} : SizeUnit();
    m_pins = std::make_shared<Pins>();
    m_reaches.clear();
    discard(std::exchange(m_written, {}));
    m_fileLane.cancel();
    forget();
}

void Planning::adoptFilter()
{
    const TensorFilter& filter = m_session.opener().rules().filter;
    if (filter.include == m_sessionFilter.include && filter.exclude == m_sessionFilter.exclude)
        return;
    m_sessionFilter = filter;
    PlanSettings settings = m_settings;
    settings.include = filter.include;
    settings.exclude = filter.exclude;
    setSettings(settings);
}

void Planning::followStatus()
{
    if (m_state == State::Measuring && m_session.importanceKeeper().collecting()) {
        m_measureLane.cancel(); // Importance would outdate its result.
        setState(State::None);
    }
    // If the lane is idle and no result has come, the job was cancelled or has failed.
    if (m_state == State::Measuring && !m_measureLane.busy())
        setState(State::Stopped);
    measureIfDue();
}

void Planning::setWanted(bool wanted)
{
    m_wanted = wanted;
    measureIfDue();
}

void Planning::setSettings(const PlanSettings& settings)
{
    if (settings == m_settings)
        return;
    PlanSettings butTarget = settings;
    butTarget.target = m_settings.target;
    if (butTarget != m_settings)
        m_reaches.clear();
    m_settings = settings;
    m_pins = std::make_shared<Pins>();
    emit m_session.requested();
    forget();
}

void Planning::openFile(const fs::path& file)
{
    if (!m_session.checkpoint() || m_session.opener().refuses(WindowMode::Feature::Write))
        return;
    emit m_session.requested();
    m_fileLane.start([this, file, model = m_session.reference().opened](const std::stop_token&) {
        const auto plan = std::make_shared<const Plan>(readPlanFor(*model, file));
        return [this, file, solution = shareDiscardable(fixedSolution(model, plan))] {
            m_measureLane.cancel();
            m_solveLane.cancel();
            m_file = file;
            m_solution = solution;
            setState(State::Measured);
        };
    });
    emit m_session.statusChanged();
}

void Planning::followBudget()
{
    if (m_settings.like.empty() && m_basis) {
        m_file.clear();
        solve();
    } else {
        m_settings.like.clear();
        forget();
    }
}

void Planning::noteWritten(const WrittenPlan& written)
{
    std::erase_if(m_written, [&](const WrittenPlan& earlier) { return earlier.copy == written.copy; });
    if (written.plan)
        m_written.push_back(written);
    emit changed();
}

void Planning::forget()
{
    m_measureLane.cancel();
    m_surveyLane.cancel();
    m_solveLane.cancel();
    m_file.clear();
    m_basis = nullptr;
    m_solution = nullptr;
    setState(State::None);
    adoptStoredPlan();
    measureIfDue();
}

void Planning::adoptStoredPlan()
{
    if (!m_session.mode().storedPlan())
        return;
    m_solveLane.start([this, mode = m_session.mode().shared_from_this()](const std::stop_token&) {
        return [this, solution = shareDiscardable(fixedSolution(mode->checkpoint(), mode->storedPlan()))] {
            m_solution = solution;
        };
    });
}

void Planning::measureIfDue()
{
    if (m_wanted && m_state == State::None && m_session.checkpoint() &&
        m_session.mode().offers(WindowMode::Feature::Measure) && !m_session.openingImportance()) {
        if (m_session.waitsToDownload() && isRemote(*m_session.reference().opened))
            setState(State::Stopped);
        else
            measure();
    }
}

void Planning::surveyRuntimes()
{
    m_surveyLane.start(
        [this, model = m_session.reference(), settings = m_settings](const std::stop_token& stop) {
            return [this, reaches = findReaches(model, settings, stop)] {
                m_reaches = reaches;
                emit changed();
            };
        });
}

void Planning::measure()
{
    m_progress = {};
    if (m_reaches.empty())
        surveyRuntimes();
    m_measureLane.start([this, model = m_session.reference(), settings = m_settings,
                         importance = m_session.importance(), device = m_session.device(),
                         progress = m_progress](const std::stop_token& stop) -> JobLane::Delivery {
        const BackendChoice backend{.device = device};
        const JobContext context{.backend = backend, .stop = stop, .onProgress = progress};
        try {
            PlanJob job = planJobOf(model, settings);
            job.importance.opened = importance;
            if (job.like) {
                const auto plan = std::make_shared<const Plan>(runJob(job, context).plan);
                return [this, solution = shareDiscardable(fixedSolution(model.opened, plan))] {
                    m_solution = solution;
                    setState(State::Measured);
                };
            }
            return [this, basis = shareDiscardable(measureBasis(job, context))] {
                m_basis = basis;
                solve();
                setState(State::Measured);
            };
        } catch (const Error& error) {
            return [this, why = std::string(error.what())] {
                m_refusal = why;
                setState(State::Refused);
            };
        }
    });
    setState(State::Measuring);
    emit m_session.statusChanged();
}

void Planning::cancel()
{
    m_measureLane.cancel();
    emit m_session.statusChanged();
}

void Planning::setBudget(const Budget& budget, std::optional<SizeUnit> unit)
{
    m_unit = unit.value_or(m_unit);
    const bool isSame = m_budget && m_budget->kind == budget.kind && m_budget->limit == budget.limit;
    m_budget = budget;
    if (!followsBudget())
        followBudget();
    else if (isSame)
        emit changed();
    else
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
        if (m_solution && m_solution->basis == m_basis && m_solution->pins == m_pins)
            asked.frontier = m_solution->frontier;
        m_solveLane.start([this, asked, budget = m_budget](const std::stop_token&) {
            const auto solution = shareDiscardable(asked);
            completeSolution(*solution, budget);
            return [this, solution] {
                m_budget = m_budget.value_or(solution->budget);
                m_solution = solution;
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
