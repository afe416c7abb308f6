#include "core/jobs/calibrate_job.h"

#include "core/inference/calibrate.h"
#include "core/jobs/calibration.h"
#include "core/jobs/report_files.h"

namespace quantloupe {

CalibrateOutcome runJob(const CalibrateJob& job, const JobContext& context)
{
    const JobContext onCpu = cpuContext(context);
    std::vector<std::filesystem::path> inUse = inputPaths({job.checkpoint});
    std::ranges::copy(job.text.paths(), std::back_inserter(inUse));
    Destination importanceFile = job.output;
    importanceFile.isImportance = true;
    const auto output = requireOptionalDestination(importanceFile, inUse);
    const auto savedIds = requireOptionalDestination(job.savedTokenIds, inUse);
    const auto savedLabels = requireOptionalDestination(job.savedLabels, inUse);

    const auto checkpoint = job.checkpoint.open(context.stop);
    requireCalibratable(*checkpoint);
    const auto model = inference::ModelWeights::bind(*checkpoint);
    const TokenWindows windows = makeTokenWindows(*checkpoint, job.text, TextUse::Calibration,
                                                  {model.vocabulary(), model.architecture.longestContext});

    inference::Calibration calibration;
    const double seconds = runStage(JobStage::Working, {}, onCpu, [&](const Execution& execution) {
        writeToDestination(*output, [&](const std::filesystem::path& staged) {
            OutputFile file(staged, job.output.path.string());
            calibration = inference::calibrate(model, checkpoint->title, windows, file, execution);
            file.finish();
        });
    });
    if (savedIds)
        writeToDestination(*savedIds, tokenIdsAsNpy(windows.ids, windows.context));
    if (savedLabels)
        writeToDestination(*savedLabels, tokenIdsAsNpy(calibration.labels, windows.context));
    return {.checkpoint = checkpoint->title,
            .text = windows.source,
            .windows = windows.count,
            .context = windows.context,
            .weights = calibration.tensors,
            .unreachedExperts = calibration.unreachedExperts,
            .seconds = seconds};
}

} // namespace quantloupe
