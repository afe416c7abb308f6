#pragma once

#include "core/analysis/verdict.h"
#include "ui/session/job_lane.h"
#include "ui/session/tensor_detail.h"
#include "ui/session/tensor_listing.h"

#include <QPointer>
#include <QTimer>

namespace quantloupe {

/// What the window is looking at, and the jobs that compute it. No call blocks, and none throws: failures
/// are signalled. Tensors are known by their index in Checkpoint::tensors.
class Session : public QObject {
    Q_OBJECT

public:
    enum class Sweep : std::uint8_t { None, Running, Stopped, Done };

    Session();

    /// The checkpoint that is open stays so until the new one has opened.
    void open(const std::string& name, const std::string& tensorName = {});
    /// Not empty.
    void setSchemes(std::vector<Scheme> schemes, std::size_t current = 0);
    /// Makes a scheme current, adding it to those compared if need be. False if the text is no scheme.
    bool addScheme(const std::string& text);
    void removeScheme(std::size_t scheme);
    void setCurrentScheme(std::size_t scheme);
    /// As `--device` spells it.
    void setDevice(const std::string& device);
    void selectTensor(std::size_t tensor);
    void selectMatrix(std::int64_t matrix);
    /// Results that have arrived stay.
    void cancel();
    void restart();

    /// Null until one has opened.
    const std::shared_ptr<const Checkpoint>& checkpoint() const { return m_checkpoint; }
    const std::shared_ptr<const TensorListing>& listing() const { return m_listing; }
    /// As open() was given it.
    const std::string& checkpointName() const { return m_checkpointName; }
    const std::vector<Scheme>& schemes() const { return m_schemes; }
    std::size_t currentScheme() const { return m_scheme; }
    const std::string& device() const { return m_device; }
    std::optional<std::size_t> selectedTensor() const { return m_selected; }
    std::int64_t selectedMatrix() const { return m_matrix; }

    /// Grows while the sweep runs.
    const Analysis& analysis() const { return m_analysis; }
    /// Null until the sweep has reached the tensor.
    const TensorAnalysis* resultOf(std::size_t tensor) const;
    const SchemeVerdict& verdict() const { return m_verdict; }
    /// Of the selected tensor. Null while it is computed, and for one that is skipped.
    const TensorDetail* detail() const { return m_detail ? &*m_detail : nullptr; }

    Sweep sweep() const { return m_sweep; }
    Progress progress() const { return m_progress; }
    bool opening() const { return m_openLane.busy(); }
    bool computingDetail() const { return m_detailLane.busy(); }
    bool busy() const;
    /// Has a page's lane count towards busy(), stop on cancel() and report through failed().
    void track(JobLane& lane);

signals:
    void checkpointChanged();
    /// The schemes, the current one or the device.
    void settingsChanged();
    void resultsCleared();
    /// For some of the tensors in [begin, end).
    void resultsArrived(std::size_t begin, std::size_t end);
    void selectionChanged();
    /// The selection, or what is known of it.
    void detailChanged();
    /// The verdict, the progress or busy().
    void statusChanged();
    /// The user has asked for something new, so an earlier failure is old news.
    void requested();
    void failed(const quantloupe::Error& error);

private:
    struct Mailbox;

    void adopt(std::shared_ptr<const TensorListing> listing, const std::string& name,
               const std::string& tensorName);
    void select(std::optional<std::size_t> tensor);
    void startSweep();
    void collectResults();
    void judge();
    void finishSweep(Sweep outcome);
    void startDetail();

    std::shared_ptr<const Checkpoint> m_checkpoint;
    std::shared_ptr<const TensorListing> m_listing;
    std::string m_checkpointName;
    std::vector<Scheme> m_schemes;
    std::size_t m_scheme = 0;
    std::string m_device = "auto";
    std::optional<std::size_t> m_selected;
    bool m_selectedByUser = false;
    std::int64_t m_matrix = 0;

    Analysis m_analysis;
    std::vector<std::optional<std::size_t>> m_resultIndex; ///< For each tensor that the sweep has passed.
    SchemeVerdict m_verdict;
    std::vector<SchemeVerdict> m_finalVerdicts; ///< For each scheme, once the sweep is done.
    std::optional<TensorDetail> m_detail;
    Sweep m_sweep = Sweep::None;
    Progress m_progress;
    std::shared_ptr<Mailbox> m_mailbox;
    QTimer m_collecting;

    std::vector<QPointer<JobLane>> m_pageLanes;
    JobLane m_openLane;
    JobLane m_detailLane;
    JobLane m_sweepLane{JobLane::Priority::Background}; ///< Waits on m_detailLane, so must end first.
};

} // namespace quantloupe
