#include "app/cli/job_monitor.h"

#include "app/cli/job_options.h"
#include "app/cli/part_option.h"
#include "core/platform/terminal.h"
#include "core/scheduling/parallel.h"

#include <fmt/core.h>

namespace quantloupe::cli {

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
        writeToStandardError(line.text() + '\n');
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
