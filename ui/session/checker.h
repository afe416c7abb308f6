#pragma once

#include "ui/session/finding_list.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QTimer>

namespace quantloupe {

class Session;

/// Checks each checkpoint that a session opens, and lists the findings with those of its comparison.
class Checker : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { None, Running, Stopped, Done };

    explicit Checker(Session& session);

    void restart();
    /// What the headers showed stays.
    void cancel();

    State state() const { return m_state; }
    int percentDone() const { return m_progress.percent(); }
    bool busy() const { return m_checkLane.busy() || m_listLane.busy(); }
    /// The Backend::name() that ran the last finished check.
    const std::string& backend() const { return m_backend; }
    /// Never null. Empty until the headers have been checked.
    const std::shared_ptr<const FindingList>& list() const { return m_list; }

signals:
    void listChanged();
    /// The state or the progress.
    void statusChanged();

private:
    void adopt(const std::shared_ptr<const CheckResult>& result, State then);
    void adoptComparison();
    void relist();
    void setList(std::shared_ptr<const FindingList> list);
    void setState(State state);

    Session& m_session;
    State m_state = State::None;
    State m_stateOnceListed = State::None;
    ProgressMeter m_progress;
    std::string m_backend;
    std::shared_ptr<const CheckResult> m_result;
    std::shared_ptr<const ComparedFindings> m_compared = std::make_shared<ComparedFindings>();
    std::shared_ptr<const FindingList> m_list = std::make_shared<FindingList>();
    QTimer m_ticking;
    JobLane m_listLane;
    JobLane m_checkLane{JobLane::Priority::Background};
};

} // namespace quantloupe
