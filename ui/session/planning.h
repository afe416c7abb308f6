#pragma once

#include "core/maps/tensor_grid.h"
#include "core/planning/planner.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QTimer>

namespace quantloupe {

class Session;

/// All that decides what is measured, as the options of `plan` spell it. Any member may be empty.
struct PlanSettings {
    std::string target;
    std::string schemes;
    std::string layout;
    std::string like;
    std::vector<std::string> include;
    std::vector<std::string> exclude;

    bool operator==(const PlanSettings&) const = default;
};

/// The unit in which the user gave a size.
struct SizeUnit {
    const char* name = "MB";
    double bytes = 1e6;
};

/// How small a plan for one runtime can be.
struct RuntimeReach {
    std::string target;
    FrontierPoint smallest;
};

/// A measured Planner, and what follows from it alone. Tensors are known by their index in the checkpoint.
struct PlanBasis {
    std::shared_ptr<const Checkpoint> checkpoint;
    std::shared_ptr<const Planner> planner; ///< Null unless budgets and pins can change the plan.
    ModelGrids grids;                       ///< Of the planned tensors.
    std::vector<std::size_t> schemeSets;    ///< Of each tensor.
    std::vector<std::pair<std::string, FrontierPoint>> uniform; ///< The scheme with the fewest bits first.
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

struct WrittenPlan {
    std::shared_ptr<const Plan> plan;
    std::string copy; ///< Its name among the Copies.
};

/// Plans for a session's reference. Weights are read only while a plan is wanted; no call blocks or throws.
class Planning : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { None, Measuring, Stopped, Refused, Measured };

    explicit Planning(Session& session);

    void setWanted(bool wanted);
    /// Drops the pins, and closes a plan's file.
    void setSettings(const PlanSettings& settings);
    /// A size without a unit keeps the last one.
    void setBudget(const Budget& budget, std::optional<SizeUnit> unit = {});
    /// Also pins the tensors that are fused with these. An empty scheme unpins.
    void pin(const std::vector<std::size_t>& tensors, const std::string& scheme);
    void clearPins();
    /// Shows a saved plan, in place of making one. If it cannot be used, the session signals why.
    void openFile(const fs::path& file);
    /// Goes back from a saved plan, or one that is like a copy, to planning for the budget.
    void followBudget();
    void noteWritten(const WrittenPlan& written);
    void measure();
    void cancel();

    State state() const { return m_state; }
    /// Why the state is Refused.
    const std::string& refusal() const { return m_refusal; }
    int percentDone() const { return m_progress.percent(); }
    bool solving() const { return m_solveLane.busy(); }
    const PlanSettings& settings() const { return m_settings; }
    /// Empty unless a saved plan is on show.
    const fs::path& file() const { return m_file; }
    bool followsBudget() const { return m_file.empty() && m_settings.like.empty(); }
    /// Nothing until the user or the first solution has set one.
    const std::optional<Budget>& budget() const { return m_budget; }
    SizeUnit unit() const { return m_unit; }
    const Pins& pins() const { return *m_pins; }
    /// Of the runtimes that the model can be planned for with the other settings. Known before the weights
    /// are read.
    const std::vector<RuntimeReach>& reaches() const { return m_reaches; }
    /// The latest, which lags behind budget() and pins() while solving(). Null before the first.
    const std::shared_ptr<const PlanSolution>& solution() const { return m_solution; }
    /// Null unless there is one for budget() and pins().
    std::shared_ptr<const Plan> plan() const;
    /// The latest last.
    const std::vector<WrittenPlan>& written() const { return m_written; }

signals:
    void changed();

private:
    void adoptReference();
    void adoptFilter();
    void followStatus();
    void forget();
    void adoptStoredPlan();
    void measureIfDue();
    void surveyRuntimes();
    void solve();
    void setState(State state);

    Session& m_session;
    bool m_wanted = false;
    State m_state = State::None;
    std::string m_refusal;
    PlanSettings m_settings;
    TensorFilter m_sessionFilter; ///< As it was when the settings took it over.
    fs::path m_file;
    std::optional<Budget> m_budget;
    SizeUnit m_unit;
    std::shared_ptr<const Pins> m_pins = std::make_shared<Pins>();
    std::vector<RuntimeReach> m_reaches;
    std::shared_ptr<const PlanBasis> m_basis;
    std::shared_ptr<const PlanSolution> m_solution;
    std::vector<WrittenPlan> m_written;
    ProgressMeter m_progress;
    QTimer m_ticking;
    JobLane m_solveLane;
    JobLane m_fileLane;
    JobLane m_surveyLane;
    JobLane m_measureLane{JobLane::Priority::Background};
};

} // namespace quantloupe
