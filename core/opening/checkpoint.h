#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"
#include "core/layouts/tensor.h"
#include "core/model/model_description.h"
#include "core/platform/file_system.h"
#include "core/results/finding.h"

#include <stop_token>

namespace quantloupe {

/// Arrays that share one config: the whole model, or a component of a diffusers pipeline.
struct Component {
    std::string prefix;                   ///< Of its names: "vae." in a pipeline, else "".
    std::shared_ptr<const Config> config; ///< Never null.
    std::vector<StoredTensor> arrays;     ///< As the files hold them, scales and markers too. Sorted by name.
    /// One shard of several was opened, or a shard is damaged, so what is absent may be elsewhere.
    bool isPartial = false;
    ModelDescription model;

    /// Null if there is none. `name` has the prefix.
    const StoredTensor* find(std::string_view name) const;
};

/// A name that two shards hold.
struct TwinArrays {
    StoredTensor used;
    StoredTensor unused;
};

/// An open model. It is immutable, so threads share it freely.
struct Checkpoint {
    /// Reads headers only. `name` is a file, a shard index, a folder, `owner/name` in the Hugging Face
    /// cache, or "demo"; an existing path wins. Throws Error, or Cancelled once it is stopped.
    static std::shared_ptr<const Checkpoint> open(const std::string& name, const std::stop_token& stop = {});

    /// The same, but a damaged or absent shard is an error finding as long as anything else opens.
    static std::shared_ptr<const Checkpoint> salvage(const std::string& name,
                                                     const std::stop_token& stop = {});

    /// A short name to show, never a whole path: "openai-community/gpt2", "model.safetensors".
    std::string title;
    std::string container; ///< "safetensors"
    /// The folder whose other files belong to the model. Empty for a lone file, and for the demo.
    fs::path folder;
    std::vector<fs::path> files; ///< Those that hold tensors.
    std::uint64_t fileBytes = 0;
    Metadata metadata;
    std::shared_ptr<const Config> config; ///< Never null; an empty object without a config.json.
    std::vector<std::shared_ptr<const Tensor>> tensors; ///< In naturalLess() order of their names.
    std::vector<Finding> findings;                      ///< What opening it showed.

    /// Of a pipeline, each component has its own, and this one is empty.
    ModelDescription model;
    std::vector<Component> components;
    std::vector<TwinArrays> twins;

    /// Null if there is none.
    const Tensor* find(std::string_view tensorName) const;
};

/// `--include` and `--exclude`.
struct TensorFilter {
    std::vector<std::string> include; ///< Empty for all.
    std::vector<std::string> exclude;

    bool accepts(const std::string& name) const;
    /// Throws a usage Error if the globs leave nothing, which is nearly always a typing mistake.
    std::vector<const Tensor*> select(const Checkpoint& checkpoint) const;
    /// Those about accepted tensors, or about none.
    std::vector<Finding> select(std::vector<Finding> findings) const;
};

} // namespace quantloupe
