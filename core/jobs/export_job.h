#pragma once

#include "core/compare/pairing.h"
#include "core/jobs/job_inputs.h"
#include "core/jobs/report_files.h"

namespace quantloupe {

/// Writes reports of a result that an earlier job gave. A stop before JobStage::Saving leaves no file.
struct ExportJob {
    ReportedResult result;
    std::string backend;        ///< The Backend::name() that measured the result.
    CheckpointInput checkpoint; ///< In a comparison, the copy. In an evaluation, the original.
    /// If these two are set and the result is an Analysis, it is a comparison. Else they may be empty.
    CheckpointInput original;
    std::shared_ptr<const Pairing> pairing;
    /// Only `opened` is read, for the maps of weighted error. No report replaces the file, or names its
    /// folder.
    ImportanceInput importance;
    ReportOptions reports;
    /// An evaluation's copies, and its other files, such as texts and plans. They are not read. No report
    /// replaces them, or names their folders.
    std::vector<CheckpointInput> copies;
    std::vector<fs::path> otherInputs;
};

void runJob(const ExportJob& job, const JobContext& context = {});

/// Writes a report that is complete already, such as a saved one.
void exportReport(const Report& report, const ReportOptions& options, const JobContext& context = {});

} // namespace quantloupe
