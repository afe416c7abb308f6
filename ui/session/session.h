#pragma once

#include "ui/session/analyzer.h"
#include "ui/session/importance_keeper.h"
#include "ui/session/opener.h"
#include "ui/session/selector.h"

#include <QPointer>

namespace quantloupe {

/// What the window is looking at. It holds the user's settings, and ties together an Opener, an
/// ImportanceKeeper, an Analyzer and a Selector, whose headers explain the calls that are passed on to them.
///
/// No call blocks, and none throws: failures are signalled. Tensors are known by their index in
/// Checkpoint::tensors.
class Session : public QObject {
    Q_OBJECT

public:
    Session();

    // What is open.

    void open(const std::string& name, const std::string& tensorName = {}, const std::string& original = {})
    {
        m_opener.open(name, tensorName, original);
    }
    void openOriginal(const std::string& name) { m_opener.openOriginal(name); }
    void closeOriginal() { m_opener.closeOriginal(); }
    /// The file is for the model that is being opened. Failing that, it is for the open one, or else for the
    /// next.
    void openImportance(const std::string& name);
    void closeImportance() { m_keeper.close(); }
    Opener& opener() { return m_opener; }
    const Opener& opener() const { return m_opener; }
    ImportanceKeeper& importanceKeeper() { return m_keeper; }
    const ImportanceKeeper& importanceKeeper() const { return m_keeper; }

    const WindowMode& mode() const { return *m_opener.mode(); }
    /// Null until one has opened.
    const std::shared_ptr<const Checkpoint>& checkpoint() const { return mode().checkpoint(); }
    const std::shared_ptr<const TensorListing>& listing() const { return mode().listing(); }
    std::string originalName() const { return m_opener.originalName(); }
    /// See WindowMode::reference(). It stays the same while the user goes between an original and its copies.
    const CheckpointInput& reference() const { return m_reference; }
    /// Of the reference. Null without one.
    const std::shared_ptr<const Importance>& importance() const { return m_keeper.importance(); }
    bool opening() const { return m_opener.opening(); }
    bool openingImportance() const { return m_keeper.busy(); }

    /// A checkpoint on the Hub is open, and the user has not asked to read all of it. Until then, only its
    /// headers and the tensors that the user picks are fetched.
    bool waitsToDownload() const;
    void download();

    // The settings.

    /// There must be at least one scheme. Those that have been measured already are not measured again.
    void setSchemes(std::vector<Scheme> schemes, std::size_t current = 0);
    /// Makes a scheme current, and adds it to those compared if it is new. False if the text is no scheme.
    bool addScheme(const std::string& text);
    void removeScheme(std::size_t scheme);
    void setCurrentScheme(std::size_t scheme);
    /// As `--device` spells it.
    void setDevice(const std::string& device);

    const std::vector<Scheme>& schemes() const;
    std::size_t currentScheme() const { return m_currentScheme; }
    /// An index for Theme::scheme(). A scheme keeps its colour when others come and go.
    std::size_t colourOf(std::size_t scheme) const;
    const std::string& device() const { return m_device; }
    MeasureSettings settings() const { return {schemes(), m_currentScheme, m_device, importance()}; }

    // The results for all tensors.

    /// Grows while the analysis runs.
    const Analysis& analysis() const { return m_analyzer.analysis(); }
    AnalysisState analysisState() const { return m_analyzer.state(); }
    Progress progress() const { return m_analyzer.progress(); }
    /// The index in TensorAnalysis::results that the window follows.
    std::size_t currentResult() const { return mode().showsRealError() ? 0 : m_currentScheme; }
    const TensorAnalysis* resultOf(std::size_t tensor) const { return m_analyzer.resultOf(tensor); }
    const SchemeVerdict& verdict() const { return m_analyzer.verdict(); }
    const Analyzer& analyzer() const { return m_analyzer; }

    // The selected tensor.

    Selector& selector() { return m_selector; }
    const std::optional<TensorSelection>& selection() const { return m_selector.selection(); }
    std::optional<std::size_t> selectedTensor() const;
    /// Selects the tensor that the verdict names, even if the user has picked another. If the results are
    /// still to come, it waits for them, unless the user picks a tensor meanwhile.
    void showWorstTensor();
    /// The same for Analyzer::worstOfLayer(). `layer` is as in TensorRole.
    void selectWorstOfLayer(std::int64_t layer);
    const TensorDetail* detail() const { return m_selector.detail(); }
    bool computingDetail() const { return m_selector.lane().busy(); }

    // All background work.

    /// Results that have arrived stay.
    void cancel();
    void restart();
    bool busy() const;
    /// Makes a page's lane count towards busy(), stop on cancel() and report through failed().
    void track(JobLane& lane);

signals:
    void checkpointChanged();
    /// Comes before checkpointChanged() or comparisonChanged().
    void referenceChanged();
    /// An original has been opened or closed, or the comparison has started or ended.
    void comparisonChanged();
    /// For the same reference.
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
    /// A page asks for another, by its name in MainWindow::viewNames().
    void viewRequested(const QString& name);
    void downloadAllowed();
    /// By cancel(), for work that waits and so has no lane to stop.
    void cancelled();
    /// The user has asked for something new, so an earlier failure no longer matters.
    void requested();
    void failed(const quantloupe::Error& error);

private:
    void adoptCheckpoint(const std::string& tensorName);
    void adoptOriginal();
    void assignColours();
    void followReference(fs::path importanceFile);
    void startAnalysis();
    void finishAnalysis();
    void followWorst();

    std::vector<Scheme> m_chosenSchemes;       ///< They wait while the mode fixes the schemes.
    std::vector<std::string> m_schemeOfColour; ///< Empty for a colour that is free.
    bool m_schemesAreFixed = false;
    bool m_mayDownload = false;
    std::size_t m_currentScheme = 0;
    std::string m_device = "auto";

    std::vector<QPointer<JobLane>> m_pageLanes;
    CheckpointInput m_reference;
    std::string m_waitingImportance;
    std::function<std::optional<std::size_t>()> m_wantedTensor; ///< To be asked once there are results.
    Opener m_opener;
    ImportanceKeeper m_keeper;
    Selector m_selector{*this};
    Analyzer m_analyzer{m_selector.lane()}; ///< The selected tensor goes first.
};

} // namespace quantloupe
