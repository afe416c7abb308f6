#pragma once

#include "app/cli/command.h"
#include "core/compute/backends.h"
#include "core/importance/importance.h"
#include "core/opening/checkpoint.h"
#include "core/scheduling/execution.h"
#include "core/writing/checkpoint_writer.h"

namespace quantloupe::cli {

TensorFilter filterFrom(const Arguments& arguments);
/// Null without `--importance`.
std::shared_ptr<const Importance> importanceFrom(const Arguments& arguments, const Checkpoint& checkpoint);
WriteOptions writeOptionsFrom(const Arguments& arguments);

/// Long work on a checkpoint, where the options put it, with a progress bar and a clean stop on Ctrl+C.
class Job {
public:
    /// Throws for a wrong `--device`, `--simd` or `--threads`.
    explicit Job(const Arguments& arguments);

    /// `--device auto` goes by the workload, and calls `work` again on the CPU if a GPU fails. Returns the
    /// seconds that it took.
    double run(std::string activity, const Workload& workload,
               const std::function<void(const Execution&)>& work) const;

private:
    BackendChoice m_choice;
    bool m_quiet;
    bool m_isPart;
    std::string m_subject; ///< Tells this job's lines from those of others in the same log.
};

} // namespace quantloupe::cli
