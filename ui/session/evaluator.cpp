#include "ui/session/evaluator.h"

#include "core/base/error.h"
#include "core/base/shell_word.h"
#include "core/results/evaluation_ties.h"
#include "ui/session/copies.h"
#include "ui/session/session.h"

#include <QRegularExpression>

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// A finding about a candidate starts with its name.
bool isFindingAbout(const Finding& finding, const CandidateResult& candidate)
{
    return finding.message.starts_with(candidate.name + ": ") ||
           finding.message.starts_with(candidate.name + " gives ");
}

/// Adds one candidate of a run, with the findings about it and about the original.
void addToEvaluation(Evaluation& all, const Evaluation& run, const CandidateResult& candidate)
{
    std::string name = candidate.name;
    for (int number = 2; std::ranges::count(all.results, name, &CandidateResult::name) > 0; ++number)
        name = fmt::format("{} ({})", candidate.name, number);
    all.results.emplace_back(candidate).name = name;
    all.trace.texts.insert(run.trace.texts.begin(), run.trace.texts.end());
    for (const Finding& finding : run.findings) {
        const auto isAboutAnother = [&](const CandidateResult& other) {
            return &other != &candidate && isFindingAbout(finding, other);
        };
        if (std::ranges::none_of(run.results, isAboutAnother) &&
            std::ranges::count(all.findings, finding.message, &Finding::message) == 0)
            all.findings.push_back(finding);
    }
}

void addTextWords(CommandWords& words, const TextOptions& text)
{
    for (const fs::path& file : text.texts)
        addOption(words, "--text", pathOperand(file.string()));
    if (!text.tokenIds.empty())
        addOption(words, "--token-ids", pathOperand(text.tokenIds.string()));
    if (text.tokens)
        addOption(words, "--tokens", std::to_string(*text.tokens));
    if (text.context)
        addOption(words, "--context", std::to_string(*text.context));
}

/// A plan may have been made with the session's importance.
bool dependsOnImportance(const CandidateKey& key)
{
    return key.kind == CandidateKind::Plan ||
           (key.kind == CandidateKind::Scheme && parseSchemes(key.name).at(0).usesImportance());
}

fs::file_time_type planTimeOf(const CandidateKey& key)
{
    std::error_code unreadable;
    return key.kind == CandidateKind::Plan ? fs::last_write_time(key.name, unreadable) : fs::file_time_type();
}

/// Its errors name the options as the window does, and not by their flags.
Evaluation evaluateInWindow(const EvaluateJob& job, const JobContext& context)
{
    try {
        return runJob(job, context).evaluation;
    } catch (const Error& error) {
        QString message = error.what();
        message.replace(" --token-ids", " token ids, under Options");
        message.replace(QRegularExpression("^--context "), "The context ");
        message.replace(QRegularExpression(R"( --(text|context)\b)"), " \\1");
        throw Error(error.kind(), message.toStdString());
    }
}

} // namespace

Evaluator::Evaluator(Session& session, const Copies& copies) : m_session(session), m_copies(copies)
{
    session.track(m_lane);
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, &Evaluator::progressed);
    connect(&session, &Session::cancelled, this, &Evaluator::cancel);
    connect(&session, &Session::referenceChanged, this, &Evaluator::reset);
    connect(&session, &Session::settingsChanged, this, &Evaluator::dropOutdated);
    connect(&copies, &Copies::changed, this, &Evaluator::dropOutdated);
    connect(&session, &Session::importanceChanged, this, &Evaluator::followImportance);
    connect(&session, &Session::statusChanged, this, [this] {
        // If the lane is idle and no result has come, the job was cancelled or has failed.
        if (!m_running.empty() && !m_lane.busy())
            finish(State::Stopped);
        else
            startWaiting();
    });
}

void Evaluator::reset()
{
    m_lane.cancel();
    m_finished.clear();
    finish(m_session.mode().storedEvaluation() ? State::Done : State::None);
}

void Evaluator::setOptions(const Options& options)
{
    m_options = options;
    reset();
    emit m_session.statusChanged();
}

/// Drops the results of schemes and copies that have gone, and of copies that were opened afresh.
void Evaluator::dropOutdated()
{
    const std::vector<CandidateKey> current = candidates();
    const auto isOutdated = [&](const Outcome& outcome) {
        if (outcome.key.kind == CandidateKind::Scheme)
            return std::ranges::count(current, outcome.key) == 0;
        const Copy* copy = m_copies.find(outcome.key.name);
        return outcome.copy && (copy == nullptr || copy->input.opened != outcome.copy);
    };
    if (std::erase_if(m_finished, isOutdated) > 0)
        compose();
}

/// Drops the results that the old importance shaped. A run with such a candidate starts again.
void Evaluator::followImportance()
{
    std::erase_if(m_finished, [](const Outcome& outcome) { return dependsOnImportance(outcome.key); });
    if (std::ranges::none_of(m_running, dependsOnImportance, &Outcome::key)) {
        compose();
        return;
    }
    m_lane.cancel();
    std::ranges::transform(m_running, std::back_inserter(m_waiting), &Outcome::key);
    finish(State::Running);
    startWaiting();
}

std::vector<CandidateKey> Evaluator::candidates() const
{
    std::vector<CandidateKey> keys;
    for (const Copy& copy : m_copies.list()) {
        if (copy.input.opened || copy.failure.empty())
            keys.push_back({CandidateKind::Copy, copy.input.name});
    }
    for (const Scheme& scheme : m_session.schemes())
        keys.push_back({CandidateKind::Scheme, scheme.text});
    return keys;
}

std::optional<double> Evaluator::estimatedSeconds(std::size_t candidates) const
{
    const std::optional<RunTime>& time = m_session.importanceKeeper().runTime();
    if (!time)
        return std::nullopt;
    return time->ofEvaluating(m_options.text.tokens.value_or(defaultTokens(TextUse::Evaluation)), candidates);
}

std::optional<double> Evaluator::secondsLeft() const
{
    // The first few percent include opening and tokenizing, so the estimate is better until then.
    constexpr int leastTellingPercent = 5;
    if (m_running.empty())
        return std::nullopt;
    const int done = percentDone();
    if (done < leastTellingPercent)
        return estimatedSeconds(m_running.size());
    return static_cast<double>(m_clock.elapsed()) / 1000 * (100 - done) / done;
}

bool Evaluator::isUnderWay(const CandidateKey& candidate) const
{
    return std::ranges::count(m_running, candidate, &Outcome::key) > 0 ||
           std::ranges::count(m_waiting, candidate) > 0;
}

void Evaluator::run(const std::vector<CandidateKey>& candidates)
{
    if (!m_session.checkpoint() || m_session.opener().refuses(WindowMode::Feature::Measure))
        return;
    emit m_session.requested();
    for (const CandidateKey& key : candidates) {
        std::erase_if(m_finished, [&](const Outcome& outcome) {
            return outcome.key == key && outcome.planTime != planTimeOf(key);
        });
        if (std::ranges::count(m_finished, key, &Outcome::key) == 0 && !isUnderWay(key))
            m_waiting.push_back(key);
    }
    if (m_waiting.empty())
        return;
    if (m_running.empty())
        m_progress = {};
    m_state = State::Running;
    compose();
    emit m_session.statusChanged();
}

/// Takes the waiting candidates, in the order of a job's results.
EvaluateJob Evaluator::jobFor(std::vector<Outcome>& outcomes) const
{
    EvaluateJob job{.original = m_session.reference(),
                    .hasDefaultSchemes = false,
                    .importance = {.opened = m_session.importance()},
                    .text = m_options.text,
                    .rounding = m_options.rounding};
    std::vector<CandidateKey> keys = m_waiting;
    std::ranges::stable_sort(keys, {}, &CandidateKey::kind);
    for (const CandidateKey& key : keys) {
        Outcome outcome{.key = key, .index = outcomes.size(), .planTime = planTimeOf(key)};
        if (key.kind == CandidateKind::Copy) {
            const Copy* copy = m_copies.find(key.name);
            if (copy == nullptr || !copy->input.opened)
                continue;
            outcome.copy = job.copies.emplace_back(copy->input).opened;
        } else if (key.kind == CandidateKind::Scheme) {
            job.schemes.push_back(parseSchemes(key.name).at(0));
        } else if (key.kind == CandidateKind::Plan) {
            job.planFiles.emplace_back(key.name);
        } else {
            job.hasNoiseFloor = true;
        }
        outcomes.push_back(outcome);
    }
    return job;
}

void Evaluator::startWaiting()
{
    if (m_waiting.empty() || m_lane.busy() || m_copies.opening() || m_session.openingImportance())
        return;
    EvaluateJob job = jobFor(m_running);
    m_waiting.clear();
    if (m_running.empty()) {
        finish(m_finished.empty() ? State::None : State::Done);
        return;
    }
    // A run that was cancelled may still post a layer, so each has a number.
    job.onLayer = [this, number = ++m_runNumber](const Evaluation& soFar) {
        const auto show = [this, number, run = std::make_shared<const Evaluation>(soFar)] {
            if (number != m_runNumber)
                return;
            for (Outcome& outcome : m_running)
                outcome.run = run;
            compose();
        };
        QMetaObject::invokeMethod(this, show, Qt::QueuedConnection);
    };
    m_progress = {};
    m_lane.start([this, job, progress = m_progress](const std::stop_token& stop) {
        auto run =
            std::make_shared<const Evaluation>(evaluateInWindow(job, {.stop = stop, .onProgress = progress}));
        return [this, run] { adoptRun(run); };
    });
    m_clock.start();
    m_ticking.start();
    emit changed();
    emit m_session.statusChanged();
}

void Evaluator::adoptRun(const std::shared_ptr<const Evaluation>& run)
{
    // The text's file may have changed, or a copy may read shorter windows. Then all are run together.
    const bool readOtherTokens = std::ranges::any_of(
        m_finished, [&](const Outcome& outcome) { return outcome.run->trace.ids != run->trace.ids; });
    for (Outcome& outcome : m_running) {
        outcome.run = run;
        m_finished.push_back(outcome);
    }
    if (readOtherTokens) {
        std::ranges::transform(m_finished, std::back_inserter(m_waiting), &Outcome::key);
        m_finished.clear();
    }
    finish(m_waiting.empty() ? State::Done : State::Running);
    dropOutdated();
}

void Evaluator::cancel()
{
    if (!busy())
        return;
    m_lane.cancel();
    finish(State::Stopped);
    emit m_session.statusChanged();
}

void Evaluator::finish(State state)
{
    ++m_runNumber;
    m_ticking.stop();
    m_running.clear();
    if (state != State::Running)
        m_waiting.clear();
    m_state = state;
    compose();
}

void Evaluator::compose()
{
    m_shownKeys.clear();
    m_shown = m_session.mode().storedEvaluation();
    if (m_shown) {
        for (const CandidateResult& result : m_shown->results)
            m_shownKeys.push_back({result.kind, result.name});
        emit changed();
        return;
    }
    std::vector<Outcome> outcomes = m_finished;
    std::ranges::copy_if(m_running, std::back_inserter(outcomes),
                         [](const Outcome& outcome) { return outcome.run != nullptr; });
    if (!outcomes.empty()) {
        // The original's figures are the same in every run, and the first run is the most complete.
        auto all = std::make_shared<Evaluation>(*outcomes.front().run);
        all->results.clear();
        all->findings.clear();
        std::ranges::stable_sort(outcomes, {}, [](const Outcome& outcome) { return outcome.key.kind; });
        for (const Outcome& outcome : outcomes) {
            addToEvaluation(*all, *outcome.run, outcome.run->results.at(outcome.index));
            m_shownKeys.push_back(outcome.key);
        }
        findTies(all->results);
        m_shown = all;
    }
    emit changed();
}

const CandidateResult* Evaluator::resultOf(const CandidateKey& candidate) const
{
    const auto found = std::ranges::find(m_shownKeys, candidate);
    if (found == m_shownKeys.end() || std::ranges::count(m_running, candidate, &Outcome::key) > 0)
        return nullptr;
    return &m_shown->results.at(found - m_shownKeys.begin());
}

CommandWords Evaluator::commandWords() const
{
    CommandWords words{"evaluate", pathOperand(m_session.reference().name)};
    std::string schemes;
    for (const auto& [kind, name] : m_shownKeys.empty() ? candidates() : m_shownKeys) {
        if (kind == CandidateKind::Copy)
            words.push_back(pathOperand(name));
        else if (kind == CandidateKind::Scheme)
            schemes += (schemes.empty() ? "" : ",") + name;
        else if (kind == CandidateKind::Plan)
            addOption(words, "--plan", pathOperand(name));
        else
            words.emplace_back("--noise-floor");
    }
    if (!schemes.empty())
        addOption(words, "--scheme", schemes);
    addDeviceAndImportance(words, {.importance = m_session.importance()});
    addTextWords(words, m_options.text);
    if (!m_options.rounding.activations.empty())
        addOption(words, "--activations", m_options.rounding.activations);
    if (!m_options.rounding.kvCache.empty())
        addOption(words, "--kv-cache", m_options.rounding.kvCache);
    return words;
}

} // namespace quantloupe
