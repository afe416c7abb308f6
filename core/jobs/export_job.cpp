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
    return std::bind_front(poolAnalysisMaps, std::cref(checkpoint), std::cref(*analysis),
                           job.importance.opened.get());
}

ReportFiles::HarmMapSource harmMapSourceOf(const ExportJob& job, const Checkpoint& checkpoint)
{
    const auto* analysis = std::get_if<Analysis>(&job.result);
    if (analysis == nullptr)
        return {};
    const Importance* importance = job.importance.opened.get();
    if (job.pairing)
        return std::bind_front(poolComparisonHarmMaps, std::cref(*job.pairing), std::cref(*analysis),
                               importance);
    return std::bind_front(poolAnalysisHarmMaps, std::cref(checkpoint), std::cref(*analysis), importance);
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
    std::vector<fs::path> inUse = inputPaths({job.checkpoint, job.original}, job.importance);
    for (const CheckpointInput& copy : job.copies)
        std::ranges::copy(copy.paths(), std::back_inserter(inUse));
    std::ranges::copy(job.otherInputs, std::back_inserter(inUse));
    ReportFiles reports(job.reports, inUse);
    const auto checkpoint = job.checkpoint.salvage(context.stop);
    reports.hideFoldersOf(*checkpoint);
    if (job.original.opened)
        reports.hideFoldersOf(*job.original.opened);
    for (const CheckpointInput& copy : job.copies) {
        if (copy.opened)
            reports.hideFoldersOf(*copy.opened);
    }
    const Report report = reports.make(job.result, job.backend, context, mapSourceOf(job, *checkpoint),
                                       harmMapSourceOf(job, *checkpoint));
    writeUnlessStopped(reports, report, context);
}

void exportReport(const Report& report, const ReportOptions& options, const JobContext& context)
{
    writeUnlessStopped(ReportFiles(options, {}), report, context);
}

} // namespace quantloupe
