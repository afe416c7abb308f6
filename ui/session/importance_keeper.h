#pragma once

#include "core/base/temporary_files.h"
#include "core/inference/run_time.h"
#include "core/jobs/job_inputs.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QTimer>

namespace quantloupe {

/// Holds the importance of one model: a file that the user chose, or one that it collected by running the
/// model. It keeps what it collects, and opens that again when it meets the same model.
class ImportanceKeeper : public QObject {
    Q_OBJECT

public:
    ImportanceKeeper();

    /// Where collected files are kept. Without one, they last as long as this object.
    void setFolder(fs::path folder) { m_folder = std::move(folder); }
    /// Drops the importance, without a signal. Then it opens `file` or, if that is empty, a kept one.
    /// `model.opened` is null if there is no model to run.
    void setModel(const CheckpointInput& model, const fs::path& file);

    void open(const fs::path& file);
    /// Runs the model, which takes about runTime()->ofCalibrating().
    void collect(const TextOptions& text = {});
    /// A file that was collected is deleted.
    void close();
    void cancel();

    /// Null without one.
    const std::shared_ptr<const Importance>& importance() const { return m_importance; }
    /// Empty if there is no importance, or if it was collected.
    fs::path chosenFile() const;
    /// Whether importance may be on its way.
    bool busy() const { return m_lane.busy(); }
    bool collecting() const { return busy() && m_ticking.isActive(); }
    int percentDone() const { return m_progress.percent(); }
    /// Nothing if the model cannot be run, and until that is known.
    const std::optional<RunTime>& runTime() const { return m_runTime; }
    /// A sentence. Empty if the model can be run, and until that is known.
    const std::string& whyNotRunnable() const { return m_whyNotRunnable; }
    bool surveying() const { return m_surveyLane.busy(); }

signals:
    void importanceChanged();
    void statusChanged();
    void failed(const quantloupe::Error& error);

private:
    /// Runs in the background. It returns null if there is no importance.
    using Finder = std::function<std::shared_ptr<const Importance>(const std::stop_token&)>;

    void start(const Finder& find);
    void survey();

    fs::path m_folder;
    std::optional<TemporaryFolder> m_temporaryFolder;
    CheckpointInput m_model;
    std::shared_ptr<const Importance> m_importance;
    std::optional<RunTime> m_runTime;
    std::string m_whyNotRunnable;
    ProgressMeter m_progress;
    QTimer m_ticking;
    JobLane m_surveyLane;
    JobLane m_lane{JobLane::Priority::Background};
};

} // namespace quantloupe
