#include "core/jobs/calibrate_job.h"

#include "core/base/error.h"
#include "core/importance/importance_file.h"
#include "core/inference/calibrate.h"
#include "core/jobs/calibration.h"
#include "core/jobs/report_files.h"
#include "core/jobs/transfer.h"
#include "core/opening/file_names.h"
#include "core/writing/side_files.h"

namespace quantloupe {

namespace {

/// Among the weights, a file with another name could be opened in place of the model.
void requireTellingName(const fs::path& output, const Checkpoint& checkpoint)
{
    const bool isBesideWeights = isAmongPaths(fs::absolute(output).parent_path(), {&checkpoint.folder, 1});
    if (isBesideWeights && hasWeightsName(output) && !lowerName(output).ends_with("importance.safetensors")) {
        throw usageError("In the model's own folder, {} could be taken for weights. End its name in "
                         "importance.safetensors, or write it elsewhere.",
                         output.string());
    }
}

} // namespace

CalibrateOutcome runJob(const CalibrateJob& job, const JobContext& context)
{
    const JobContext onCpu = cpuContext(context);
    std::vector<fs::path> inUse = inputPaths({job.checkpoint});
    std::ranges::copy(job.text.paths(), std::back_inserter(inUse));
    const auto output = requireOptionalDestination(job.output, isImportanceFile, inUse);
    const auto savedIds = requireOptionalDestination(job.savedTokenIds, isTokenIdsFile, inUse);
    const auto savedLabels = requireOptionalDestination(job.savedLabels, isTokenIdsFile, inUse);

    const auto checkpoint = job.checkpoint.open(context.stop);
    requireCalibratable(*checkpoint);
    requireTellingName(job.output.path, *checkpoint);
    const JobTransfer transfer({{.checkpoint = checkpoint.get(), .passes = 0, .calibrates = true}}, context);
    const auto model = inference::ModelWeights::bind(*checkpoint);
    const TokenWindows windows = makeTokenWindows(*checkpoint, job.text, TextUse::Calibration,
                                                  {model.vocabulary(), model.architecture.longestContext});

    inference::Calibration calibration;
    const double seconds = runStage(JobStage::Working, {}, onCpu, [&](const Execution& execution) {
        writeToDestination(*output, [&](const fs::path& staged) {
            OutputFile file(staged, job.output.path.string());
            calibration =
                inference::calibrate(model, checkpoint->title, windows, file, job.withFeedback, execution);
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
