#pragma once

#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QPointer>

class QMainWindow;
class QProgressDialog;

namespace quantloupe {

class Checker;
class Planning;
class Session;
struct Execution;
struct Report;

/// File > Export report. Failures go to Session::failed().
class ReportExport : public QObject {
public:
    /// An open saved report is exported as it is, whichever is asked for.
    enum class Subject : std::uint8_t { Analysis, Check, Plan };

    ReportExport(Session& session, const Checker& checker, const Planning& planning, QMainWindow& window);

    /// Asks where to, and writes in the background.
    void ask(Subject subject);
    bool busy() const { return m_lane.busy(); }

private:
    /// Runs on the lane. The number is ReportFormat::mapBytes.
    using Maker = std::function<std::shared_ptr<const Report>(std::uint64_t, const Execution&)>;

    /// Throws a usage Error if the result is not whole yet.
    Maker makerOf(Subject subject) const;
    void start(const Maker& make, const QString& file);

    Session& m_session;
    const Checker& m_checker;
    const Planning& m_planning;
    QMainWindow& m_window;
    QString m_filter; ///< The last one chosen.
    QPointer<QProgressDialog> m_progress;
    JobLane m_lane{JobLane::Priority::Background};
};

} // namespace quantloupe
