#include "app/cli/job.h"

#include "app/cli/part_option.h"
#include "app/cli/progress_bar.h"
#include "core/base/byte_size.h"
#include "core/base/error.h"
#include "core/platform/interruption.h"
#include "core/scheduling/device_job.h"
#include "core/scheduling/parallel.h"

#include <cmath>

namespace quantloupe::cli {

TensorFilter filterFrom(const Arguments& arguments)
{
    return {arguments.all(Option::Include), arguments.all(Option::Exclude)};
}

std::shared_ptr<const Importance> importanceFrom(const Arguments& arguments, const Checkpoint& checkpoint)
{
    return arguments.has(Option::Importance)
               ? Importance::open(arguments.text(Option::Importance), checkpoint)
               : nullptr;
}

WriteOptions writeOptionsFrom(const Arguments& arguments)
{
    WriteOptions options{.output = arguments.text(Option::Output),
                         .force = arguments.has(Option::Force),
                         .dryRun = arguments.has(Option::DryRun),
                         .part = arguments.part};
    if (arguments.has(Option::ShardSize))
        options.maxShardBytes = parseByteSize(arguments.text(Option::ShardSize), "--shard-size");
    return options;
}

Job::Job(const Arguments& arguments)
    : m_choice{arguments.text(Option::Device, "auto"), arguments.text(Option::Simd, "auto")},
      m_quiet(arguments.has(Option::Quiet)), m_isPart(!arguments.part.isWhole()),
      m_subject(arguments.turnName)
{
    if (m_isPart)
        m_subject += (m_subject.empty() ? "" : ", ") + partLabel(arguments.part);
    m_choice.localRank = localRank(arguments.part);
    if (const auto threads = arguments.number(Option::Threads)) {
        if (*threads < 1 || *threads > Execution::maxThreads || *threads != std::floor(*threads)) {
            throw usageError("--threads takes a whole number from 1 to {}, not {}.", Execution::maxThreads,
                             arguments.text(Option::Threads));
        }
        m_choice.threads = static_cast<int>(*threads);
        setDefaultThreads(m_choice.threads);
    }
    openBackend(m_choice); // Refuses before any file is read.
}

double Job::run(std::string activity, const Workload& workload,
                const std::function<void(const Execution&)>& work) const
{
    const auto start = std::chrono::steady_clock::now();
    const InterruptionGuard interruption;
    ProgressBar bar(std::move(activity), m_subject);
    Execution execution{.threads = m_choice.threads, .stop = interruption.token()};
    if (!m_quiet)
        execution.onProgress = [&bar](Progress progress) { bar.update(progress); };
    runOnDevice(m_choice, workload, execution, [&](const Execution& onDevice) {
        // Only the last part of a write prints its findings, and it knows nothing of another part's GPU.
        if (onDevice.fallback && m_isPart) {
            const Span line(fmt::format("quantloupe: {}: {}", m_subject, onDevice.fallback->message));
            (void)std::fputs((line.text() + '\n').c_str(), stderr);
        }
        work(onDevice);
    });
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace quantloupe::cli
