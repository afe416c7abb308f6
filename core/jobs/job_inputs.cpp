#include "core/jobs/job_inputs.h"

#include "core/base/error.h"
#include "core/jobs/calibration.h"

namespace quantloupe {

std::shared_ptr<const Checkpoint> CheckpointInput::open(const std::stop_token& stop) const
{
    return opened ? opened : Checkpoint::open(name, stop);
}

std::shared_ptr<const Checkpoint> CheckpointInput::salvage(const std::stop_token& stop) const
{
    return opened ? opened : Checkpoint::salvage(name, stop);
}

std::vector<fs::path> CheckpointInput::paths() const
{
    if (!name.empty())
        return {name};
    if (!opened)
        return {};
    return opened->folder.empty() ? opened->files : std::vector{opened->folder};
}

void ImportanceInput::validate(Part part) const
{
    if (calibration && !path.empty())
        throw usageError("Give --importance or --calibrate, not both.");
    // Two kinds of processor may round differently, and parts with different importance do not merge.
    if (calibration && !part.isWhole()) {
        throw usageError("--calibrate does not go with --part. Run `quantloupe calibrate` once, and give its "
                         "file to every part as --importance.");
    }
}

std::shared_ptr<const Importance> ImportanceInput::open(const Checkpoint& checkpoint,
                                                        const JobContext& context) const
{
    validate();
    if (calibration && !opened)
        return calibrateForJob(checkpoint, *calibration, context);
    return opened || path.empty() ? opened : Importance::open(path, checkpoint);
}

std::vector<fs::path> inputPaths(std::initializer_list<CheckpointInput> checkpoints,
                                 const ImportanceInput& importance)
{
    std::vector<fs::path> paths;
    for (const CheckpointInput& checkpoint : checkpoints)
        std::ranges::copy(checkpoint.paths(), std::back_inserter(paths));
    if (!importance.file().empty())
        paths.push_back(importance.file());
    if (importance.calibration)
        std::ranges::copy(importance.calibration->paths(), std::back_inserter(paths));
    return paths;
}

} // namespace quantloupe
