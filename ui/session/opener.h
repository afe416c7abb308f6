#pragma once

#include "ui/modes/window_mode.h"
#include "ui/session/job_lane.h"

namespace quantloupe {

/// Opens checkpoints, originals, saved reports and importance files in the background. What is open stays
/// open until its replacement is ready.
class Opener : public QObject {
    Q_OBJECT

public:
    Opener();

    /// `name` may also be a saved report. `tensorName` is passed on to checkpointOpened().
    void open(const std::string& name, const std::string& tensorName, const std::string& original);
    /// If no checkpoint is open yet, the original waits for one.
    void openOriginal(const std::string& name);
    void closeOriginal();
    /// The file is for the checkpoint that is being opened. Failing that, it is for the open one, or else for
    /// the next.
    void openImportance(const std::string& name);
    void closeImportance();
    void cancel();

    /// Never null.
    const std::shared_ptr<const WindowMode>& mode() const { return m_mode; }
    /// Of the open original, or of one that waits for a checkpoint. Empty if there is neither.
    std::string originalName() const;
    /// Null without one. Opening another checkpoint closes it.
    const std::shared_ptr<const Importance>& importance() const { return m_importance; }
    bool opening() const { return m_checkpointLane.busy(); }
    bool openingImportance() const { return m_importanceLane.busy(); }
    /// If the mode does not offer the feature, signals why through failed().
    bool refuses(WindowMode::Feature feature);

signals:
    void checkpointOpened(const std::string& tensorName);
    void originalChanged();
    void importanceChanged();
    /// These three are as in Session.
    void requested();
    void statusChanged();
    void failed(const quantloupe::Error& error);

private:
    bool openingCheckpoint() const { return opening() && !m_openingName.empty(); }
    void adoptCheckpoint(std::shared_ptr<const WindowMode> mode, const std::string& tensorName);
    void setMode(std::shared_ptr<const WindowMode> mode);
    void startImportance(const std::string& name);

    std::shared_ptr<const WindowMode> m_mode;
    std::shared_ptr<const Importance> m_importance;
    std::string m_openingName; ///< Of the checkpoint that is being opened. Empty for an original.
    std::string m_waitingOriginal;
    std::string m_waitingImportance;
    JobLane m_checkpointLane;
    JobLane m_importanceLane;
};

} // namespace quantloupe
