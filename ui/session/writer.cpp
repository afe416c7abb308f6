#include "ui/session/writer.h"

#include "core/analysis/workload.h"
#include "core/planning/plan_importance.h"
#include "core/scheduling/device_job.h"
#include "core/writing/dequantize.h"
#include "core/writing/quantize.h"

namespace quantloupe {
namespace {

WriteReport runDequantizing(const WriteOrder& order, const WriteOptions& options, const Execution& execution)
{
    const DequantizeRequest request{.writing = options, .dtype = order.dtype};
    DequantizeResult result = runOnDevice(
        {order.device}, workloadOf(*order.checkpoint, request), execution,
        [&](const Execution& onDevice) { return dequantize(*order.checkpoint, request, onDevice); });
    return {.written = std::move(result.written), .changedTensors = result.dequantized};
}

WriteReport runQuantizing(const WriteOrder& order, const WriteOptions& options, const Execution& execution)
{
    SchemeChoice choice{.layout = order.layout};
    if (order.plan)
        choice.plan = *order.plan;
    else
        choice.scheme = parseScheme(order.scheme);
    const Assignments assignments = assignSchemes(*order.checkpoint, choice);
    const auto importance =
        order.plan ? importanceForPlan(*order.plan, *order.checkpoint, order.importance) : order.importance;
    QuantizeResult result = runOnDevice(
        {order.device}, workloadOf(assignments, options), execution, [&](const Execution& onDevice) {
            return quantize(*order.checkpoint, assignments, importance.get(), options, onDevice);
        });
    WriteReport report{.written = std::move(result.written), .layout = std::string(assignments.layout->name)};
    report.written.findings = std::move(result.analysis.findings);
    report.changedTensors = std::ranges::count_if(
        assignments.tensors, [](const Assignment& assignment) { return assignment.scheme.has_value(); });
    if (!options.dryRun)
        report.errors = result.analysis.totals().at(0).errors;
    return report;
}

WriteReport runOrder(const WriteOrder& order, const WriteOptions& options, const Execution& execution)
{
    WriteReport report = order.kind == WriteOrder::Kind::Quantize
                             ? runQuantizing(order, options, execution)
                             : runDequantizing(order, options, execution);
    report.replaces = options.force;
    return report;
}

WriteReport rehearseOrder(const WriteOrder& order, const Execution& execution)
{
    try {
        return runOrder(order, {.output = order.output, .dryRun = true}, execution);
    } catch (const Error& error) {
        if (error.kind() != Error::Kind::Output)
            throw;
        // What --force cures is a question for the user, and anything else is thrown again.
        return runOrder(order, {.output = order.output, .force = true, .dryRun = true}, execution);
    }
}

} // namespace

Writer::Writer()
{
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, &Writer::changed);
    connect(&m_lane, &JobLane::failed, this, [this](const Error& error) {
        m_failure = error.what();
        setState(writing() ? State::Failed : State::Refused);
    });
    connect(&m_lane, &JobLane::finished, this, [this] {
        if (writing())
            setState(State::Stopped);
    });
}

void Writer::rehearse(WriteOrder order)
{
    if (writing())
        return;
    m_order = std::move(order);
    m_lane.start([this, order = m_order](const std::stop_token& stop) {
        return [this, report = rehearseOrder(order, {.stop = stop})] {
            m_report = report;
            setState(State::Ready);
        };
    });
    setState(State::Rehearsing);
}

void Writer::write()
{
    if (m_state != State::Ready && m_state != State::Stopped && m_state != State::Failed)
        return;
    m_progress = {};
    m_stop = {};
    m_failure.clear();
    // The lane's own cancel() would drop the outcome, and a job that is stopped too late has succeeded.
    m_lane.start([this, order = m_order, force = m_report.replaces, progress = m_progress,
                  stop = m_stop](const std::stop_token& closing) mutable -> JobLane::Delivery {
        const std::stop_callback onClosing(closing, [&stop] { stop.request_stop(); });
        const Execution execution{.stop = stop.get_token(), .onProgress = progress};
        try {
            return [this, report = runOrder(order, {.output = order.output, .force = force}, execution)] {
                m_report = report;
                setState(State::Done);
            };
        } catch (const WriteCancelled& aftermath) {
            return [this, aftermath] { m_failure = aftermath.what(); };
        }
    });
    setState(State::Writing);
}

void Writer::stop()
{
    if (m_state != State::Writing)
        return;
    m_stop.request_stop();
    setState(State::Stopping);
}

void Writer::setState(State state)
{
    m_state = state;
    if (writing())
        m_ticking.start();
    else
        m_ticking.stop();
    emit changed();
}

} // namespace quantloupe
