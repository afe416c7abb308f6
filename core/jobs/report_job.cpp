#include "core/jobs/report_job.h"

#include "core/base/error.h"
#include "core/report/merge_reports.h"
#include "core/report/saved_report.h"

namespace quantloupe {

Report runJob(const ReportJob& job, const JobContext& context)
{
    const Gates gates = job.gates.parse();
    if (job.savedFiles.empty())
        throw usageError("Name at least one saved report.");
    const ReportFiles reports(job.reports, job.savedFiles);

    std::vector<NamedReport> parts;
    parts.reserve(job.savedFiles.size());
    for (const fs::path& file : job.savedFiles)
        parts.push_back({file.string(), readSavedReport(file)});
    const bool asItIs = job.keepsSinglePart && parts.size() == 1;
    Report report = asItIs ? std::move(parts.front().report) : mergeReports(std::move(parts));

    if (job.gates.minSqnrDb) {
        auto* analysis = std::get_if<Analysis>(&report.result);
        if (analysis == nullptr)
            throw usageError("--min-sqnr applies to an analysis or a comparison, not to a check, a plan or "
                             "an evaluation.");
        std::erase_if(analysis->findings,
                      [](const Finding& finding) { return finding.code == FindingCode::BelowMinSqnr; });
        job.gates.addSqnrFindings(*analysis);
    }
    gates.allow(findingsOf(report));
    reports.write(report, context);
    return report;
}

std::vector<Finding>& findingsOf(Report& report)
{
    return std::visit([](auto& result) -> std::vector<Finding>& { return result.findings; }, report.result);
}

} // namespace quantloupe
