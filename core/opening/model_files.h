#pragma once

// From what a user typed to the files of one model.

#include "core/containers/shard_index.h"
#include "core/opening/file_names.h"
#include "core/results/finding.h"

namespace quantloupe {

/// Files whose tensors share one config.
struct ComponentFiles {
    std::string prefix; ///< Of its tensors' names: "vae." in a diffusers pipeline, else "".
    fs::path folder;    ///< Where its config would be.
    std::vector<fs::path> weights;
    fs::path indexFile; ///< Empty if there is none.
    ShardIndex index;
    fs::path lister; ///< The index or shard that calls for the others. Empty for one file.
    bool isLoneShard = false;
};

struct ModelFiles {
    std::string title;
    fs::path folder; ///< As Checkpoint::folder.
    std::vector<ComponentFiles> components;
    std::vector<Finding> notes;
    std::string alternatives; ///< What else the folder offers, as a sentence to follow a refusal; or "".
};

enum class OnDamage : std::uint8_t { Refuse, Report };

/// `name` is a file, a shard index, a folder, a model in the Hugging Face cache, or one on the Hub. Links are
/// not resolved, because a cached file has its name and its neighbours only where the link is. With
/// OnDamage::Report, the components may list files that are absent.
ModelFiles locateModel(const std::string& name, OnDamage onDamage = OnDamage::Refuse);

/// The path of the file or folder that an `hf://` name means. This asks the Hub. Throws Error.
fs::path locateOnHub(const std::string& name);

/// Whether a path leads to nothing, as a dangling link does too.
bool isAbsent(const fs::path& file);
/// A sentence to append, if an absent file is that of an unfinished download; else "".
std::string downloadHint(const fs::path& absent);

} // namespace quantloupe
