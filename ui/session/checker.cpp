#include "ui/session/checker.h"

#include "core/jobs/check_job.h"
#include "core/jobs/transfer.h"
#include "ui/session/discard.h"
#include "ui/session/session.h"

#include <QThread>

namespace quantloupe {

Checker::Checker(Session& session) : m_session(session)
{
    session.track(m_checkLane);
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, &Checker::statusChanged);
    connect(&m_listLane, &JobLane::failed, &session, &Session::failed);
    connect(&session, &Session::downloadAllowed, this, &Checker::restart);
    connect(&session, &Session::comparisonChanged, this, &Checker::adoptComparison);
    connect(&session, &Session::checkpointChanged, this, [this] {
        m_listLane.cancel();
        discard(std::exchange(m_result, nullptr));
        discard(std::exchange(m_compared, std::make_shared<ComparedFindings>()));
        setList(std::make_shared<FindingList>());
        restart();
    });
    // If the lane is idle and no result has come, the job was cancelled or has failed.
    connect(&session, &Session::statusChanged, this, [this] {
        if (m_stateOnceListed == State::Running && !m_checkLane.busy())
            setState(State::Stopped);
    });
}

void Checker::restart()
{
    if (!m_session.checkpoint())
        return;
    if (const auto stored = m_session.mode().storedFindings()) {
        m_checkLane.cancel();
        setState(State::None);
        adopt(stored, State::Done);
        return;
    }
    m_progress = {};
    const bool headersOnly = m_session.waitsToDownload() && isRemote(*m_session.checkpoint());
    m_checkLane.start([this, checkpoint = m_session.mode().input(), headersOnly,
                       progress = m_progress](const std::stop_token& stop) {
        const auto onHeaders = [&](const Checkpoint&, const CheckResult& early) {
            auto deliver = [this, stop, result = std::make_shared<const CheckResult>(early)] {
                if (!stop.stop_requested())
                    adopt(result, State::Running);
            };
            QMetaObject::invokeMethod(this, std::move(deliver), Qt::QueuedConnection);
        };
        // The analysis runs at the same time, and keeps the larger share of the cores.
        const JobContext context{
            .backend = {.device = "cpu", .threads = std::max(1, QThread::idealThreadCount() / 2)},
            .stop = stop,
            .onProgress = progress};
        const auto outcome = std::make_shared<const CheckOutcome>(runJob(
            CheckJob{.checkpoint = checkpoint, .headersOnly = headersOnly, .onHeaders = onHeaders}, context));
        return [this, outcome] {
            m_backend = outcome->backend;
            adopt({outcome, &outcome->result}, State::Done);
        };
    });
    setState(State::Running);
}

void Checker::cancel()
{
    if (!m_checkLane.busy())
        return;
    m_checkLane.cancel();
    setState(State::Stopped);
}

void Checker::adopt(const std::shared_ptr<const CheckResult>& result, State then)
{
    discard(std::exchange(m_result, result));
    m_stateOnceListed = then;
    relist();
}

void Checker::adoptComparison()
{
    const WindowMode& mode = m_session.mode();
    if (!mode.measuringAddsFindings() && m_compared->verdict.empty())
        return;
    auto compared = std::make_shared<ComparedFindings>();
    if (mode.measuringAddsFindings()) {
        compared->findings = m_session.analysis().findings;
        compared->verdict = m_session.analysisState() == AnalysisState::Done
                                ? m_session.verdict().sentence
                                : "The comparison with the original is not finished.";
        for (const Finding& finding : compared->findings) {
            const auto found = finding.tensor ? mode.findMeasured(*finding.tensor, 0) : std::nullopt;
            compared->counterparts.push_back(found ? std::optional(found->tensor) : std::nullopt);
        }
    }
    discard(std::exchange(m_compared, std::move(compared)));
    relist();
}

void Checker::relist()
{
    if (!m_result)
        return;
    m_listLane.start([this, checkpoint = m_session.checkpoint(), result = m_result, compared = m_compared,
                      verdict = m_session.mode().labels().findingsVerdict](const std::stop_token&) {
        const auto list = std::make_shared<FindingList>(*checkpoint, *result, *compared);
        if (!verdict.empty())
            list->verdict = verdict;
        return [this, list] {
            setList(list);
            setState(m_stateOnceListed);
        };
    });
}

void Checker::setList(std::shared_ptr<const FindingList> list)
{
    auto old = std::exchange(m_list, std::move(list));
    emit listChanged();
    discard(std::move(old));
}

void Checker::setState(State state)
{
    m_state = m_stateOnceListed = state;
    if (state == State::Running)
        m_ticking.start();
    else
        m_ticking.stop();
    emit statusChanged();
}

} // namespace quantloupe
