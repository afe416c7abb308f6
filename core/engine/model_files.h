#pragma once

// From what a user typed to the files of one model.

#include "core/analysis/finding.h"
#include "core/containers/shard_index.h"
#include "core/engine/file_names.h"

namespace quantloupe {

/// Files whose tensors share one config.
struct ModelPart {
    std::string prefix;           ///< Of its tensors' names: "vae." in a diffusers pipeline, else "".
    std::filesystem::path folder; ///< Where its config would be.
    std::vector<std::filesystem::path> weights;
    std::filesystem::path indexFile; ///< Empty if there is none.
    ShardIndex index;
    bool isLoneShard = false;
};

struct ModelFiles {
    std::string title;
    std::filesystem::path folder; ///< As Checkpoint::folder.
    std::vector<ModelPart> parts;
    std::vector<Finding> notes;
};

/// `name` is a file, a shard index, a folder or a model in the Hugging Face cache. Links are not
/// resolved, because a cached file has its name and its neighbours only where the link is.
ModelFiles locateModel(const std::string& name);

} // namespace quantloupe
