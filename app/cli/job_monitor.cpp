#include "app/cli/job_monitor.h"

#include "app/cli/part_option.h"
#include "core/base/error.h"
#include "core/scheduling/parallel.h"

#include <cmath>

namespace quantloupe::cli {
namespace {

BackendChoice backendChoiceFrom(const Arguments& arguments)
{
    BackendChoice choice{.device = arguments.text(Option::Device, "auto"),
                         .simd = arguments.text(Option::Simd, "auto"),
                         .localRank = localRank(arguments.part)};
    if (const auto threads = arguments.number(Option::Threads)) {
        if (*threads < 1 || *threads > Execution::maxThreads || *threads != std::floor(*threads)) {
            throw usageError("--threads takes a whole number from 1 to {}, not {}.", Execution::maxThreads,
                             arguments.text(Option::Threads));
        }
        choice.threads = static_cast<int>(*threads);
    }
    return choice;
}

} // namespace

JobMonitor::JobMonitor(const Arguments& arguments, std::string activity)
    : m_context{.backend = backendChoiceFrom(arguments)}, m_activity(std::move(activity)),
      m_subject(arguments.turnName)
{
    if (m_context.backend.threads > 0)
        setDefaultThreads(m_context.backend.threads);
    m_context.stop = m_stop.get_token();
    m_context.onStage = [this](JobStage stage) { showStage(stage); };
    if (!arguments.has(Option::Quiet)) {
        m_context.onProgress = [this](Progress progress) {
            if (m_bar)
                m_bar->update(progress);
        };
    }
    if (arguments.part.isWhole())
        return;
    m_subject += (m_subject.empty() ? "" : ", ") + partLabel(arguments.part);
    // Only the last part of a write prints its findings, and it knows nothing of another part's GPU.
    m_context.onCpuFallback = [this](const Finding& warning) {
        const Span line(fmt::format("quantloupe: {}: {}", m_subject, warning.message));
        (void)std::fputs((line.text() + '\n').c_str(), stderr);
    };
}

void JobMonitor::showStage(JobStage stage)
{
    // Before its first stage a job has nothing to clean up, so a signal may end the process at once.
    if (!m_interruption)
        m_stopOnSignal.emplace(m_interruption.emplace().token(), [this] { m_stop.request_stop(); });
    m_bar.reset();
    if (stage == JobStage::Calibrating)
        m_bar.emplace("Calibrating", m_subject);
    else if (stage != JobStage::Saving)
        m_bar.emplace(stage == JobStage::Mapping ? "Mapping" : m_activity, m_subject);
}

} // namespace quantloupe::cli
