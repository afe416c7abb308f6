#include "core/jobs/export_job.h"

#include "core/base/error.h"
#include "core/compare/comparison_maps.h"
#include "core/maps/pooled_maps.h"

namespace quantloupe {

namespace {

ReportFiles::MapSource mapSourceOf(const ExportJob& job, const Checkpoint& checkpoint)
{
    if (const auto* result = std::get_if<CheckResult>(&job.result)) {
        return [&checkpoint, result](std::uint64_t bytes, const Execution& execution) {
            return poolCheckMaps(checkpoint, *result, bytes, execution);
        };
    }
    const auto* analysis = std::get_if<Analysis>(&job.result);
    if (analysis == nullptr)
        return {};
    if (job.pairing)
        return std::bind_front(poolComparisonMaps, std::cref(*job.pairing), std::cref(*analysis));
    return std::bind_front(poolAnalysisMaps, std::cref(checkpoint), std::cref(*analysis));
}

void writeUnlessStopped(const ReportFiles& files, const Report& report, const JobContext& context)
{
    if (context.stop.stop_requested())
        throw Cancelled();
    files.write(report, context);
}

} // namespace

void runJob(const ExportJob& job, const JobContext& context)
{
    ReportFiles reports(job.reports, inputPaths({job.checkpoint, job.original}, job.importance));
    const auto checkpoint = job.checkpoint.salvage(context.stop);
    reports.hideFoldersOf(*checkpoint);
    if (job.original.opened)
        reports.hideFoldersOf(*job.original.opened);
    writeUnlessStopped(reports, reports.make(job.result, job.backend, context, mapSourceOf(job, *checkpoint)),
                       context);
}

void exportReport(const Report& report, const ReportOptions& options, const JobContext& context)
{
    writeUnlessStopped(ReportFiles(options, {}), report, context);
}

} // namespace quantloupe
