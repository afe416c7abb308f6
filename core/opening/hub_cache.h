#pragma once

// Models that Hugging Face's tools have downloaded. Nothing here uses the network.

#include "core/platform/file_system.h"

#include <optional>
#include <string>
#include <vector>

namespace quantloupe {

fs::path hubCacheRoot();

/// The snapshot folder of `owner/name`, or of `owner/name@revision`. Letter case does not matter.
/// Throws Error if the model is there and that revision is not.
std::optional<fs::path> findCachedModel(const std::string& name);

/// Nothing unless `folder` is one of the cache's own, named like `models--owner--name`.
std::optional<fs::path> mainSnapshotOf(const fs::path& folder);

/// "owner/name" for a model's folder in a cache, and "owner/name@commit" for a snapshot. Empty for any other.
std::string cachedNameOf(const fs::path& folder);

struct CachedModel {
    std::string name;
    std::uint64_t bytes = 0; ///< Of the weight files that opening it would read.
};

/// The models that have weights, by name.
std::vector<CachedModel> cachedModels();

} // namespace quantloupe
