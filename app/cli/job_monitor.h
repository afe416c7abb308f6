#pragma once

#include "app/cli/command.h"
#include "app/cli/progress_bar.h"
#include "core/jobs/job.h"
#include "core/platform/interruption.h"

namespace quantloupe::cli {

/// Follows one job in the terminal: it draws the progress bar, and turns Ctrl+C into a clean stop.
class JobMonitor {
public:
    /// `activity` labels the bar: "Analyzing". Throws a usage Error for a wrong `--threads`.
    JobMonitor(const Arguments& arguments, std::string activity);
    JobMonitor(const JobMonitor&) = delete;
    JobMonitor& operator=(const JobMonitor&) = delete;

    const JobContext& context() const { return m_context; }

private:
    void showStage(JobStage stage);

    JobContext m_context;
    std::string m_activity;
    std::string m_subject; ///< Tells this job's lines from those of others in the same log.
    std::stop_source m_stop;
    std::optional<InterruptionGuard> m_interruption;
    std::optional<std::stop_callback<std::function<void()>>> m_stopOnSignal;
    std::optional<ProgressBar> m_bar;
};

/// Runs a job under a JobMonitor. The bar is gone when this returns.
template <typename Job>
auto runInTerminal(const Job& job, const Arguments& arguments, std::string activity)
{
    JobMonitor monitor(arguments,
                       std::move(activity)); // NOLINT(misc-const-correctness): callbacks change it.
    return runJob(job, monitor.context());
}

} // namespace quantloupe::cli
