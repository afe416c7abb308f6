#pragma once

#include "core/jobs/gate_options.h"
#include "core/jobs/report_files.h"

namespace quantloupe {

/// Reads a saved report, or merges the saved parts of one analysis. Needs no weights.
struct ReportJob {
    std::vector<fs::path> savedFiles;
    GateOptions gates; ///< A new minimum of SQNR replaces the one that was saved.
    ReportOptions reports;
    /// Takes a single saved part as it is, and does not report the other parts as missing.
    bool keepsSinglePart = false;
};

Report runJob(const ReportJob& job, const JobContext& context = {});

/// The findings of whichever kind of result the report holds.
std::vector<Finding>& findingsOf(Report& report);

} // namespace quantloupe
