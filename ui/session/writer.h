#pragma once

#include "core/importance/importance.h"
#include "core/results/plan.h"
#include "core/writing/checkpoint_writer.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QTimer>

namespace quantloupe {

/// A run of `quantize` or `dequantize`, as the dialog describes it.
struct WriteTask {
    enum class Kind : std::uint8_t { Quantize, Dequantize };

    Kind kind = Kind::Quantize;
    std::shared_ptr<const Checkpoint> checkpoint;
    std::shared_ptr<const Importance> importance; ///< May be null.
    std::string device = "auto";
    fs::path output;
    std::shared_ptr<const Plan> plan; ///< If null, `scheme` counts.
    fs::path planFile;                ///< Empty unless the plan was read from one.
    std::string scheme;
    std::string layout;         ///< Empty for the default.
    std::optional<DType> dtype; ///< For dequantizing.
    std::string target;         ///< Empty for the plan's, or for any runtime.
    std::vector<std::string> rules;
    TensorFilter filter;
    std::string shardSize; ///< As it was typed. Empty for the default.
};

/// What was written, or would be.
struct WriteReport {
    WriteResult written; ///< With all the findings.
    std::size_t changedTensors = 0;
    std::string layout;
    ErrorStats errors;                  ///< Of the quantized tensors, once they are written.
    std::optional<double> estimatedKl;  ///< Likewise, with importance. Nothing where a plan has the estimate.
    bool replaces = false;              ///< The folder is not empty, or the file exists.
    std::vector<std::string> howToLoad; ///< Sentences.
};

/// Previews a task, and then runs it, in the background. Destroying it stops a write, and waits.
class Writer : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { Previewing, Refused, Ready, Writing, Stopping, Stopped, Failed, Done };

    Writer();

    /// Starts a dry run, in place of any earlier one.
    void preview(WriteTask task);
    /// Runs the task that was last previewed. It replaces what is in the folder only if report() says so.
    void write();
    void stop();

    State state() const { return m_state; }
    bool writing() const { return m_state == State::Writing || m_state == State::Stopping; }
    int percentDone() const { return m_progress.percent(); }
    const WriteTask& task() const { return m_task; }
    const WriteReport& report() const { return m_report; }
    /// Why it was refused or failed, or what stopping it has left on the disk.
    const std::string& failure() const { return m_failure; }

signals:
    void changed();

private:
    void setState(State state);

    State m_state = State::Previewing;
    WriteTask m_task;
    WriteReport m_report;
    std::string m_failure;
    ProgressMeter m_progress;
    std::stop_source m_stop;
    QTimer m_ticking;
    JobLane m_lane{JobLane::Priority::Background};
};

} // namespace quantloupe
