#pragma once

// A job's inputs. The caller names each one, or hands over one that it has opened already.

#include "core/importance/importance.h"
#include "core/jobs/job.h"
#include "core/opening/checkpoint.h"
#include "core/results/part.h"
#include "core/tokens/token_windows.h"

namespace quantloupe {

struct CheckpointInput {
    /// As Checkpoint::open() takes it. Give it with `opened` too: reports then hide its folders.
    std::string name;
    std::shared_ptr<const Checkpoint> opened; ///< If null, the job opens `name`.

    /// Returns `opened`, or else opens `name`. Throws Error.
    std::shared_ptr<const Checkpoint> open(const std::stop_token& stop = {}) const;
    /// The same, but a damaged or absent shard is a finding as long as anything else opens.
    std::shared_ptr<const Checkpoint> salvage(const std::stop_token& stop = {}) const;
    /// The files and folders that no output may replace, as far as they are known without opening.
    std::vector<fs::path> paths() const;
};

/// With all members empty, the job uses no importance.
struct ImportanceInput {
    fs::path path;
    /// Must have been matched with the job's checkpoint. If null, the job opens `path`.
    std::shared_ptr<const Importance> opened;
    /// `--calibrate`, in place of `path`: the text on which the job first runs the model.
    std::optional<TextOptions> calibration;

    /// Throws a usage Error for a path with a calibration, and for a calibration in one part of a job.
    void validate(Part part = {}) const;
    /// Whether open() runs the model. That takes long, so a job first refuses all that it can.
    bool calibrates() const { return calibration && !opened; }
    /// Returns `opened`, or else opens `path`, or else calibrates, or else returns null. Throws Error.
    std::shared_ptr<const Importance> open(const Checkpoint& checkpoint,
                                           const JobContext& context = {}) const;
    /// The file's path, or an empty one.
    const fs::path& file() const { return opened ? opened->path() : path; }
};

/// All the paths of a job's inputs.
std::vector<fs::path> inputPaths(std::initializer_list<CheckpointInput> checkpoints,
                                 const ImportanceInput& importance = {});

} // namespace quantloupe
