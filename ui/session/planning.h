#pragma once

#include "core/maps/tensor_grid.h"
#include "core/planning/planner.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QTimer>

namespace quantloupe {

class Session;

/// A measured Planner, and what follows from it alone. Tensors are known by their index in the checkpoint.
struct PlanBasis {
    std::shared_ptr<const Checkpoint> checkpoint;
    std::shared_ptr<const Planner> planner;                     ///< Null for a saved plan.
    ModelGrids grids;                                           ///< Of the planned tensors.
    std::vector<std::size_t> schemeSets;                        ///< Of each tensor.
    std::vector<std::pair<std::string, FrontierPoint>> uniform; ///< In the order of the candidates.
    double elements = 0;                                        ///< Of the planned tensors.

    const std::string& nameOf(std::size_t tensor) const { return checkpoint->tensors[tensor]->info().name; }
};

/// The answer to one budget and one set of pins.
struct PlanSolution {
    struct Choice {
        const PlannedTensor* planned = nullptr; ///< Null for a tensor that is not planned.
        bool pinned = false;
    };

    std::shared_ptr<const PlanBasis> basis;
    std::shared_ptr<const Pins> pins;
    std::vector<FrontierPoint> frontier;
    Budget budget;
    std::shared_ptr<const Plan> plan; ///< Null if there is none, and then `refusal` says why.
    std::string refusal;
    std::vector<Choice> choices; ///< For each tensor.
};

/// Plans for a session's checkpoint. Weights are read only while it is wanted; no call blocks or throws.
class Planning : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { None, Measuring, Stopped, Measured };

    explicit Planning(Session& session);

    void setWanted(bool wanted);
    /// As `--target` and `--scheme` spell them. Either may be empty.
    void setCandidates(const std::string& target, const std::string& schemes);
    void setBudget(const Budget& budget);
    /// Also pins the tensors that are fused with these. An empty scheme unpins.
    void pin(const std::vector<std::size_t>& tensors, const std::string& scheme);
    void clearPins();
    void measure();
    void cancel();

    State state() const { return m_state; }
    int percentDone() const { return m_progress.percent(); }
    bool solving() const { return m_solveLane.busy(); }
    const std::string& target() const { return m_target; }
    const std::string& schemes() const { return m_schemes; }
    /// Nothing until the user or the first solution has set one.
    const std::optional<Budget>& budget() const { return m_budget; }
    const Pins& pins() const { return *m_pins; }
    /// The latest, which lags behind budget() and pins() while solving(). Null before the first.
    const std::shared_ptr<const PlanSolution>& solution() const { return m_solution; }
    /// Null unless there is one for budget() and pins().
    std::shared_ptr<const Plan> plan() const;

signals:
    void changed();

private:
    void forget();
    void adoptStoredPlan();
    void measureIfDue();
    void solve();
    void setState(State state);

    Session& m_session;
    bool m_wanted = false;
    State m_state = State::None;
    std::string m_target;
    std::string m_schemes;
    std::optional<Budget> m_budget;
    std::shared_ptr<const Pins> m_pins = std::make_shared<Pins>();
    std::shared_ptr<const PlanBasis> m_basis;
    std::shared_ptr<const PlanSolution> m_solution;
    ProgressMeter m_progress;
    QTimer m_ticking;
    JobLane m_solveLane;
    JobLane m_measureLane{JobLane::Priority::Background};
};

} // namespace quantloupe
