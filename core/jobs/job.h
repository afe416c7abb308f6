#pragma once

// What all jobs share. A job is one command of the program as a function: a request goes in, and a result
// comes out. Each has a header in this folder, with a request struct and an overload of runJob().
//
// Every job takes its steps in the same order:
//   1. It refuses wrong options, and outputs that it could not write. It has read no checkpoint yet.
//   2. It opens its inputs.
//   3. It works on the device. If a GPU that "auto" chose fails, the CPU starts again.
//   4. It applies the gates to its findings.
//   5. It writes plans and reports.
// A job throws Error if it cannot answer, and Cancelled if it is stopped.

#include "core/compute/backends.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// The stages that follow the opening of the inputs. A job skips those that it does not need.
enum class JobStage : std::uint8_t {
    Calibrating, ///< Running the model to find its importance, for `--calibrate`.
    Working,     ///< The job's own pass over the weights.
    Mapping,     ///< A second pass, for the maps in reports.
    Saving,      ///< Writing plans and reports. A stop does not interrupt this.
};

/// Where a job runs, and how its caller follows and stops it. Any callback may be empty.
struct JobContext {
    BackendChoice backend;
    std::stop_token stop;
    /// Called often and from any of the job's threads, but from one at a time. Each stage counts from 0.
    std::function<void(Progress)> onProgress;
    /// Called by every thread before each batch. It may block, to leave the cores to a more urgent job.
    std::function<void()> beforeBatch;
    /// Called on the calling thread when a stage begins. So are the two below.
    std::function<void(JobStage)> onStage;
    /// A GPU has failed, so the caller must discard all results that callbacks have given it so far.
    std::function<void()> onDiscardResults;
    /// After that, the CPU starts the stage again. The argument is the warning that says so.
    std::function<void(const Finding&)> onCpuFallback;
};

/// Throws an Error if the context names a device or a SIMD target that is unknown, or absent here.
void requireDevice(const JobContext& context);

/// For a job that has no code for a GPU. Throws a usage Error if the context names one.
JobContext cpuContext(JobContext context);

void beginStage(JobStage stage, const JobContext& context);

/// Begins a stage, and calls `work` with the device that suits the workload. `work` is called a second time
/// if the CPU takes over from a GPU. Returns the seconds that the stage took.
double runStage(JobStage stage, const Workload& workload, const JobContext& context,
                const std::function<void(const Execution&)>& work);

} // namespace quantloupe
