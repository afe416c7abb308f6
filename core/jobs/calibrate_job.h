#pragma once

#include "core/jobs/job.h"
#include "core/jobs/job_inputs.h"
#include "core/report/destination.h"
#include "core/tokens/token_windows.h"

namespace quantloupe {

/// Runs a model forward and backward on a text, and writes an importance file.
struct CalibrateJob {
    CheckpointInput checkpoint;
    Destination output;
    TextOptions text;
    std::optional<Destination> savedTokenIds;
    std::optional<Destination> savedLabels; ///< The next tokens that were drawn from the model, as .npy.
    bool withFeedback = false; ///< Adds the tables with which encoders make up for their own errors.
};

struct CalibrateOutcome {
    std::string checkpoint; ///< Checkpoint::title
    std::string text;       ///< TokenWindows::source
    std::int64_t windows = 0;
    std::int64_t context = 0;
    std::int64_t weights = 0;          ///< How many tensors the file covers.
    std::int64_t unreachedExperts = 0; ///< No token went to them.
    double seconds = 0;
};

CalibrateOutcome runJob(const CalibrateJob& job, const JobContext& context = {});

} // namespace quantloupe
