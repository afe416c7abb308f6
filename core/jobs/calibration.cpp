#include "core/jobs/calibration.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/temporary_files.h"
#include "core/inference/runnable.h"
#include "core/jobs/calibrate_job.h"

namespace quantloupe {
namespace {

constexpr const char* calibrationName = "the calibration";

/// The other job may use a GPU, and its caller sees all stages of the calibration as one.
JobContext calibrationContext(JobContext context)
{
    context.backend.device = "cpu";
    context.onStage = nullptr;
    return context;
}

std::shared_ptr<const ByteSource> calibrateIntoTemporaryFile(CalibrateJob job, const JobContext& context)
{
    const TemporaryFolder folder;
    job.output.path = folder.path() / "importance.safetensors";
    try {
        runJob(job, calibrationContext(context));
        return temporaryCopyOf(*openFile(job.output.path), calibrationName);
    } catch (const Error& error) {
        std::string message = error.what();
        const std::string path = job.output.path.string();
        const std::size_t at = message.find(path);
        if (at == std::string::npos)
            throw;
        message.replace(at, path.size(), "the calibration's temporary file");
        throw Error(error.kind(), message + " TMPDIR names the folder for it.");
    }
}

} // namespace

void requireCalibratable(const Checkpoint& checkpoint)
{
    if (const std::string why = whyNotRunnable(checkpoint); !why.empty())
        throw inputError("{} {}", why, otherWayToImportance);
}

std::shared_ptr<const Importance> calibrateForJob(const Checkpoint& checkpoint, const TextOptions& text,
                                                  const JobContext& context)
{
    requireCalibratable(checkpoint);
    // Only from here on does the caller turn a signal into a stop, which removes the temporary folder.
    beginStage(JobStage::Calibrating, context);
    CalibrateJob job{.text = text};
    job.checkpoint.opened = {std::shared_ptr<const Checkpoint>(), &checkpoint}; // It does not own it.
    return Importance::open(calibrateIntoTemporaryFile(std::move(job), context), checkpoint);
}

void saveImportance(const Importance& importance, const Destination& destination)
{
    writeToDestination(destination, [&](const fs::path& staged) {
        OutputFile file(staged, staged.string());
        readInPieces(importance.file(), [&](std::uint64_t offset, std::span<const std::byte> piece) {
            file.write(offset, piece);
        });
        file.finish();
    });
}

} // namespace quantloupe
