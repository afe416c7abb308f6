#pragma once

// From what a user typed to the files of one model.

#include "core/analysis/finding.h"
#include "core/containers/shard_index.h"

#include <filesystem>

namespace quantloupe {

struct ModelFiles {
    std::string title;
    std::filesystem::path folder; ///< As Checkpoint::folder.
    std::filesystem::path config; ///< Empty if there is none.
    std::vector<std::filesystem::path> weights;
    std::filesystem::path indexFile; ///< Empty if there is none.
    ShardIndex index;
    bool isLoneShard = false;
    std::vector<Finding> notes;
};

/// `name` is a file, a shard index, a folder or a model in the Hugging Face cache. Links are not
/// resolved, because a cached file has its name and its neighbours only where the link is.
ModelFiles locateModel(const std::string& name);

/// Sorted by name; none if the folder cannot be listed.
std::vector<std::filesystem::path> folderEntries(const std::filesystem::path& folder);

bool hasContainerExtension(const std::filesystem::path& file);
bool hasShardIndexName(const std::filesystem::path& file);

} // namespace quantloupe
