#include "ui/session/checker.h"

#include "core/base/text.h"
#include "core/checks/check.h"
#include "core/compute/backends.h"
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
    connect(&session, &Session::comparisonChanged, this, &Checker::adoptComparison);
    connect(&session, &Session::checkpointChanged, this, [this] {
        m_listLane.cancel();
        discard(std::exchange(m_result, nullptr));
        discard(std::exchange(m_compared, std::make_shared<ComparedFindings>()));
        setList(std::make_shared<FindingList>());
        restart();
    });
    // The session cancels the lane without a word, and the job may fail.
    connect(&session, &Session::statusChanged, this, [this] {
        if (m_stateOnceListed == State::Running && !m_checkLane.busy())
            setState(State::Stopped);
    });
}

void Checker::restart()
{
    if (!m_session.checkpoint())
        return;
    if (const auto& saved = m_session.saved()) {
        m_checkLane.cancel();
        setState(State::None);
        adopt(saved->check() != nullptr
                  ? std::shared_ptr<const CheckResult>(saved, saved->check())
                  : std::make_shared<const CheckResult>(CheckResult{
                        .checkpoint = m_session.checkpoint()->title, .findings = saved->findings()}),
              State::Done);
        return;
    }
    m_progress = {};
    m_checkLane.start(
        [this, checkpoint = m_session.checkpoint(), progress = m_progress](const std::stop_token& stop) {
            const auto onHeaders = [&](const CheckResult& early) {
                auto deliver = [this, stop, result = std::make_shared<const CheckResult>(early)] {
                    if (!stop.stop_requested())
                        adopt(result, State::Running);
                };
                QMetaObject::invokeMethod(this, std::move(deliver), Qt::QueuedConnection);
            };
            // The sweep runs at the same time, and keeps the larger share of the cores.
            const Execution execution{.backend = openBackend({"cpu"}),
                                      .threads = std::max(1, QThread::idealThreadCount() / 2),
                                      .stop = stop,
                                      .onProgress = progress};
            const auto result =
                std::make_shared<const CheckResult>(check(*checkpoint, {.onHeaders = onHeaders}, execution));
            return [this, result] { adopt(result, State::Done); };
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
    const Analysis* comparison = m_session.comparison();
    if (comparison == nullptr && m_compared->verdict.empty())
        return;
    auto compared = std::make_shared<ComparedFindings>();
    if (comparison != nullptr) {
        compared->findings = comparison->findings;
        compared->verdict = m_session.sweep() == Session::Sweep::Done
                                ? m_session.verdict().sentence
                                : "The comparison with the original is not finished.";
        const PairListing& pairs = *m_session.pairs();
        for (const Finding& finding : comparison->findings) {
            const auto pair = finding.tensor ? pairs.pairNamed(*finding.tensor) : std::nullopt;
            compared->counterparts.push_back(pair ? std::optional(pairs.tensorsOf(*pair).at(0))
                                                  : std::nullopt);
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
                      saved = m_session.saved()](const std::stop_token&) {
        const auto list = std::make_shared<FindingList>(*checkpoint, *result, *compared);
        if (saved && saved->check() == nullptr) {
            list->verdict =
                "The saved " + saved->kind().toStdString() + " has " +
                (result->findings.empty() ? "no findings" : countText(result->findings.size(), "finding")) +
                ". It holds no check of the checkpoint.";
        }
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
