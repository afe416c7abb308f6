#pragma once

// `--calibrate`: the calibrate job, as the first stage of another job.

#include "core/jobs/job_inputs.h"
#include "core/report/destination.h"

namespace quantloupe {

/// What to tell the user of a model that cannot be run.
inline constexpr std::string_view otherWayToImportance =
    "For a language model that quantloupe cannot run, collect_importance.py or llama-imatrix makes a file "
    "for "
    "--importance.";

/// Throws an input Error, which names the other ways to importance, if the model cannot be run.
void requireCalibratable(const Checkpoint& checkpoint);

/// Runs JobStage::Calibrating, on the CPU. The result has no path, and leaves no file behind.
std::shared_ptr<const Importance> calibrateForJob(const Checkpoint& checkpoint, const TextOptions& text,
                                                  const JobContext& context);

/// Writes the file that the calibrate job would have written.
void saveImportance(const Importance& importance, const Destination& destination);

} // namespace quantloupe
