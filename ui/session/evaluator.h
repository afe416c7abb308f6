#pragma once

#include "core/jobs/evaluate_job.h"
#include "ui/modes/command_words.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QElapsedTimer>
#include <QTimer>

namespace quantloupe {

class Copies;
class Session;

/// Names a candidate.
struct CandidateKey {
    CandidateKind kind = CandidateKind::Scheme;
    std::string name; ///< A copy's CheckpointInput::name, a scheme's text, or a plan's file.

    bool operator==(const CandidateKey&) const = default;
};

/// Runs a session's reference and its candidates on a text, in the background. Results add up from run to
/// run, until the reference or the options change. No call blocks or throws.
class Evaluator : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { None, Running, Stopped, Done };

    struct Options {
        TextOptions text;
        RoundingOptions rounding;
    };

    Evaluator(Session& session, const Copies& copies);

    /// Runs those that have no result yet, after any run that is under way. It waits for copies to open.
    void run(const std::vector<CandidateKey>& candidates);
    /// Results of earlier runs stay.
    void cancel();
    /// Drops all results.
    void setOptions(const Options& options);

    /// The copies that have not failed to open, and then the session's schemes.
    std::vector<CandidateKey> candidates() const;
    const Options& options() const { return m_options; }
    State state() const { return m_state; }
    bool busy() const { return m_state == State::Running; }
    int percentDone() const { return m_progress.percent(); }
    /// For a run of that many candidates. Nothing if the model cannot be run, and until that is known.
    std::optional<double> estimatedSeconds(std::size_t candidates) const;
    /// Of the run that is under way. Nothing while it waits for copies or importance, or if it is not known.
    std::optional<double> secondsLeft() const;
    /// Whether it is running, or waits to be run.
    bool isUnderWay(const CandidateKey& candidate) const;

    /// All results so far. Those of a run that is under way have only their first layers. Null if none.
    const std::shared_ptr<const Evaluation>& evaluation() const { return m_shown; }
    /// For each entry of Evaluation::results.
    const std::vector<CandidateKey>& keys() const { return m_shownKeys; }
    /// Null if the candidate has not been run, or not to its end.
    const CandidateResult* resultOf(const CandidateKey& candidate) const;
    /// The `evaluate` command that gives evaluation().
    CommandWords commandWords() const;

signals:
    /// The state or the results.
    void changed();
    void progressed();

private:
    /// One candidate's share of a run.
    struct Outcome {
        CandidateKey key;
        std::shared_ptr<const Evaluation> run;
        std::size_t index = 0;                  ///< In the run's results.
        std::shared_ptr<const Checkpoint> copy; ///< As it was opened then. Null for other kinds.
        fs::file_time_type planTime;            ///< When a plan's file was written.
    };

    void reset();
    void dropOutdated();
    void followImportance();
    void startWaiting();
    void adoptRun(const std::shared_ptr<const Evaluation>& run);
    EvaluateJob jobFor(std::vector<Outcome>& outcomes) const;
    void finish(State state);
    void compose();

    Session& m_session;
    const Copies& m_copies;
    Options m_options;
    State m_state = State::None;
    std::vector<CandidateKey> m_waiting;
    std::vector<Outcome> m_running;
    std::vector<Outcome> m_finished;
    std::uint64_t m_runNumber = 0;
    std::shared_ptr<const Evaluation> m_shown;
    std::vector<CandidateKey> m_shownKeys;
    ProgressMeter m_progress;
    QTimer m_ticking;
    QElapsedTimer m_clock;
    JobLane m_lane{JobLane::Priority::Background};
};

} // namespace quantloupe
