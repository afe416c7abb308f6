#include "core/jobs/job_inputs.h"

namespace quantloupe {

std::shared_ptr<const Checkpoint> CheckpointInput::open(const std::stop_token& stop) const
{
    return opened ? opened : Checkpoint::open(name, stop);
}

std::shared_ptr<const Checkpoint> CheckpointInput::salvage(const std::stop_token& stop) const
{
    return opened ? opened : Checkpoint::salvage(name, stop);
}

std::vector<std::filesystem::path> CheckpointInput::paths() const
{
    if (!name.empty())
        return {name};
    if (!opened)
        return {};
    return opened->folder.empty() ? opened->files : std::vector{opened->folder};
}

std::shared_ptr<const Importance> ImportanceInput::open(const Checkpoint& checkpoint) const
{
    return opened || path.empty() ? opened : Importance::open(path, checkpoint);
}

std::vector<std::filesystem::path> inputPaths(std::initializer_list<CheckpointInput> checkpoints,
                                              const ImportanceInput& importance)
{
    std::vector<std::filesystem::path> paths;
    for (const CheckpointInput& checkpoint : checkpoints)
        std::ranges::copy(checkpoint.paths(), std::back_inserter(paths));
    if (!importance.file().empty())
        paths.push_back(importance.file());
    return paths;
}

} // namespace quantloupe
