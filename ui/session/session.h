#pragma once

#include "ui/session/sweeper.h"
#include "ui/session/tensor_detail.h"

#include <QPointer>

namespace quantloupe {

/// What the window is looking at, and the jobs that compute it. No call blocks, and none throws: failures
/// are signalled. Tensors are known by their index in Checkpoint::tensors.
class Session : public QObject {
    Q_OBJECT

public:
    using Sweep = Sweeper::State;

    Session();

    /// The checkpoint that is open stays so until the new one has opened, and takes its original with it.
    /// `name` may also be a saved report.
    void open(const std::string& name, const std::string& tensorName = {}, const std::string& original = {});
    /// Compares the checkpoint with this one. If none is open yet, the original waits for it.
    void openOriginal(const std::string& name);
    void closeOriginal();
    /// For the checkpoint that is opening or, if none is, for the open one, or else the next.
    void openImportance(const std::string& name);
    void closeImportance();
    /// Not empty.
    void setSchemes(std::vector<Scheme> schemes, std::size_t current = 0);
    /// Makes a scheme current, adding it to those compared if need be. False if the text is no scheme.
    bool addScheme(const std::string& text);
    void removeScheme(std::size_t scheme);
    void setCurrentScheme(std::size_t scheme);
    /// As `--device` spells it.
    void setDevice(const std::string& device);
    void selectTensor(std::size_t tensor);
    /// With an original, one of PairListing's parts.
    void selectMatrix(std::int64_t matrix);
    /// Where the selected tensor has several pairs, selects the worst so far. False where it has not.
    bool selectWorstPair();
    /// Selects a tensor, and has the Tensor page zoom to a place in it, as the checkpoint stores it.
    void showPlace(std::size_t tensor, const Rect& place);
    /// The same for a finding of the comparison, which has the original's names and places. False if the
    /// checkpoint has no counterpart of that tensor.
    bool showComparedPlace(const std::string& originalName, const std::optional<Rect>& place);
    /// Results that have arrived stay.
    void cancel();
    void restart();

    /// Null until one has opened.
    const std::shared_ptr<const Checkpoint>& checkpoint() const { return m_checkpoint; }
    const std::shared_ptr<const TensorListing>& listing() const { return m_listing; }
    /// As open() was given it.
    const std::string& checkpointName() const { return m_checkpointName; }
    const std::vector<Scheme>& schemes() const { return m_saved ? m_saved->schemes() : m_schemes; }
    std::size_t currentScheme() const { return m_scheme; }
    const std::string& device() const { return m_device; }
    std::optional<std::size_t> selectedTensor() const { return m_selected; }
    std::int64_t selectedMatrix() const { return m_matrix; }

    /// Null unless a saved report is open. Then checkpoint() has no values, and whatever needs them fails.
    const std::shared_ptr<const SavedListing>& saved() const { return m_saved; }
    /// Whether analysis() is of the real error: with an original, or in a saved comparison.
    bool comparing() const { return m_pairs || (m_saved && m_saved->isComparison()); }

    /// Null without one. Opening another checkpoint closes it.
    const std::shared_ptr<const Importance>& importance() const { return m_importance; }
    bool openingImportance() const { return m_importanceLane.busy(); }

    /// Empty without an original.
    const std::string& originalName() const { return m_originalName; }
    /// Null unless both a checkpoint and its original are open.
    const PairListing* pairs() const { return m_pairs.get(); }
    const std::shared_ptr<const PairListing>& sharedPairs() const { return m_pairs; }
    /// analysis() if pairs() is not null, else null. Its findings are all there once the sweep is done.
    const Analysis* comparison() const { return m_pairs ? &analysis() : nullptr; }

    /// Of the schemes or, with an original, of the real error. Grows while the sweep runs.
    const Analysis& analysis() const { return m_sweeper.analysis(); }
    /// The index in TensorAnalysis::results that the window follows.
    std::size_t currentResult() const { return m_pairs ? 0 : m_scheme; }
    /// Null until the sweep has reached the tensor. Of several pairs, the worst.
    const TensorAnalysis* resultOf(std::size_t tensor) const { return m_sweeper.resultOf(tensor); }
    /// The pair that the Tensor page is to show, if any.
    const TensorPair* selectedPair() const;
    const SchemeVerdict& verdict() const { return m_sweeper.verdict(); }
    /// Of the selected tensor. Null while it is computed, and for one that is skipped.
    const TensorDetail* detail() const { return m_detail ? &*m_detail : nullptr; }

    Sweep sweep() const { return m_sweeper.state(); }
    Progress progress() const { return m_sweeper.progress(); }
    bool opening() const { return m_openLane.busy(); }
    bool computingDetail() const { return m_detailLane.busy(); }
    bool busy() const;
    /// Has a page's lane count towards busy(), stop on cancel() and report through failed().
    void track(JobLane& lane);

signals:
    void checkpointChanged();
    /// An original has been opened or closed, or the comparison has started or ended.
    void comparisonChanged();
    /// For the same checkpoint.
    void importanceChanged();
    /// Within the selected matrix, whose detail may be still to come.
    void placeRequested(const quantloupe::Rect& place);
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
    void adopt(std::shared_ptr<const TensorListing> listing, const std::string& name,
               const std::string& tensorName);
    JobLane::Delivery openSaved(const std::string& name, const std::string& tensorName);
    void setSaved(std::shared_ptr<const SavedListing> saved);
    /// If a saved report is open, signals that `what` needs the weights.
    bool refusesWithoutWeights(std::string_view what);
    void startSavedDetail();
    void adoptOriginal(std::shared_ptr<const PairListing> pairs, const std::string& name);
    void startImportance(const std::string& name);
    void adoptImportance(std::shared_ptr<const Importance> importance);
    void select(std::optional<std::size_t> tensor);
    void selectPart(std::size_t tensor, std::int64_t matrix, bool alone);
    std::int64_t mostTellingPart(std::size_t tensor) const;
    std::optional<PairedMatrix> selectedPart() const;
    void finishSweep();
    void adoptCause();
    void startDetail();

    std::shared_ptr<const Checkpoint> m_checkpoint;
    std::shared_ptr<const TensorListing> m_listing;
    std::shared_ptr<const SavedListing> m_saved;
    std::string m_checkpointName;
    std::string m_openingName; ///< Of the checkpoint that m_openLane is at, if it is at one.
    std::shared_ptr<const PairListing> m_pairs;
    std::string m_originalName;
    std::shared_ptr<const Importance> m_importance;
    std::string m_waitingImportance;
    std::vector<Scheme> m_schemes;
    std::size_t m_scheme = 0;
    std::string m_device = "auto";
    std::optional<std::size_t> m_selected;
    bool m_selectedByUser = false;
    std::int64_t m_matrix = 0;
    bool m_alone = false; ///< The selected tensor is shown as stored, though it has a pair.

    std::optional<TensorDetail> m_detail;

    std::vector<QPointer<JobLane>> m_pageLanes;
    JobLane m_openLane;
    JobLane m_importanceLane;
    JobLane m_detailLane;
    Sweeper m_sweeper{m_detailLane}; ///< The selected tensor goes first.
};

} // namespace quantloupe
