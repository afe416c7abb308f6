#pragma once

#include "core/importance/importance.h"
#include "core/results/plan.h"
#include "core/writing/checkpoint_writer.h"
#include "ui/session/job_lane.h"
#include "ui/session/progress_meter.h"

#include <QTimer>

namespace quantloupe {

/// A run of `quantize` or `dequantize`, as the user has put it.
struct WriteOrder {
    enum class Kind : std::uint8_t { Quantize, Dequantize };

    Kind kind = Kind::Quantize;
    std::shared_ptr<const Checkpoint> checkpoint;
    std::shared_ptr<const Importance> importance; ///< May be null.
    std::string device = "auto";
    std::filesystem::path output;
    std::shared_ptr<const Plan> plan; ///< If null, `scheme` counts.
    std::string scheme;
    std::string layout;         ///< Empty for the default.
    std::optional<DType> dtype; ///< For dequantizing.
};

/// What was written, or would be.
struct WriteReport {
    WriteResult written; ///< With all the findings.
    std::size_t changedTensors = 0;
    std::string layout;
    ErrorStats errors;     ///< Of the quantized tensors, once they are written.
    bool replaces = false; ///< The folder is not empty.
};

/// Rehearses an order, and then carries it out, in the background. Destroying it stops a write, and waits.
class Writer : public QObject {
    Q_OBJECT

public:
    enum class State : std::uint8_t { Rehearsing, Refused, Ready, Writing, Stopping, Stopped, Failed, Done };

    Writer();

    /// A dry run. The latest order wins.
    void rehearse(WriteOrder order);
    /// The order that was last rehearsed. It replaces what is in the folder only if report() says so.
    void write();
    void stop();

    State state() const { return m_state; }
    bool writing() const { return m_state == State::Writing || m_state == State::Stopping; }
    int percentDone() const { return m_progress.percent(); }
    const WriteOrder& order() const { return m_order; }
    const WriteReport& report() const { return m_report; }
    /// Why it was refused or failed, or what stopping it has left on the disk.
    const std::string& failure() const { return m_failure; }

signals:
    void changed();

private:
    void setState(State state);

    State m_state = State::Rehearsing;
    WriteOrder m_order;
    WriteReport m_report;
    std::string m_failure;
    ProgressMeter m_progress;
    std::stop_source m_stop;
    QTimer m_ticking;
    JobLane m_lane{JobLane::Priority::Background};
};

} // namespace quantloupe
