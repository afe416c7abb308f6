#pragma once

#include "core/formats/scheme.h"
#include "core/importance/importance.h"
#include "core/results/verdict.h"
#include "core/scheduling/execution.h"
#include "ui/session/job_lane.h"
#include "ui/session/pair_listing.h"
#include "ui/session/saved_listing.h"
#include "ui/session/tensor_listing.h"

#include <QTimer>

namespace quantloupe {

struct AnalysisRequest;

struct SweepRequest {
    std::shared_ptr<const TensorListing> listing;
    /// If there are any, the real error is measured in place of the schemes'.
    std::shared_ptr<const PairListing> pairs;
    std::vector<Scheme> schemes;
    std::string device;
    std::shared_ptr<const Importance> importance; ///< May be null.
};

/// The pass over all of a checkpoint's tensors, and its results so far.
class Sweeper : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { None, Running, Stopped, Done };

    /// The pass waits whenever `urgent` has a job. That lane must outlive this.
    explicit Sweeper(JobLane& urgent);

    /// Stops, and forgets the results, without a signal.
    void clear();
    void start(SweepRequest request);
    /// In place of a pass, takes all results from a saved one.
    void adopt(std::shared_ptr<const SavedListing> saved);
    /// Results that have arrived stay.
    void cancel();
    /// Which of TensorAnalysis::results the verdict is about.
    void follow(std::size_t result);

    const JobLane& lane() const { return m_lane; }
    State state() const { return m_state; }
    Progress progress() const { return m_progress; }
    const Analysis& analysis() const { return m_saved ? m_saved->analysis() : m_analysis; }
    const SchemeVerdict& verdict() const { return m_verdict; }
    /// Each is null until the pass has come so far. Of a tensor with several pairs, the worst.
    const TensorAnalysis* resultOf(std::size_t tensor) const { return resultAt(m_resultOfTensor, tensor); }
    const TensorAnalysis* resultOfPair(std::size_t pair) const { return resultAt(m_resultOfPair, pair); }

signals:
    /// For some of the tensors in [begin, end).
    void resultsArrived(std::size_t begin, std::size_t end);
    void resultsCleared();
    void progressed();
    void ended();

private:
    struct Mailbox;
    using Indices = std::vector<std::optional<std::size_t>>;

    JobLane::Delivery simulate(const Checkpoint& checkpoint, const AnalysisRequest& request,
                               const Execution& execution);
    JobLane::Delivery measure(const SweepRequest& sweep, const AnalysisRequest& request,
                              const Execution& execution);
    const TensorAnalysis* resultAt(const Indices& indices, std::size_t at) const;
    void collectResults();
    void indexResult(std::size_t result);
    void judge();
    void finish(State outcome);

    JobLane& m_urgent;
    SweepRequest m_request;
    Analysis m_analysis;
    std::shared_ptr<const SavedListing> m_saved;
    Indices m_resultOfTensor;
    Indices m_resultOfPair;
    std::size_t m_followed = 0;
    SchemeVerdict m_verdict;
    std::vector<SchemeVerdict> m_finalVerdicts; ///< For each result, once the pass is done.
    State m_state = State::None;
    Progress m_progress;
    std::shared_ptr<Mailbox> m_mailbox;
    QTimer m_collecting;
    JobLane m_lane{JobLane::Priority::Background};
};

} // namespace quantloupe
