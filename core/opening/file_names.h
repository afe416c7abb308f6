#pragma once

// What the names of a model's files say. Letter case never matters.

#include "core/platform/file_system.h"

#include <optional>
#include <string>
#include <vector>

namespace quantloupe {

inline constexpr int maxShards = 100'000;

/// Sorted by name; none if the folder cannot be listed.
std::vector<fs::path> folderEntries(const fs::path& folder);

/// The entry of that name, else one that differs from it only in letter case, else the path as it is given.
fs::path inAnyCase(const fs::path& path);

std::string lowerName(const fs::path& file);
bool hasContainerExtension(const fs::path& file);
bool hasShardIndexName(const fs::path& file);

/// A file named like `model-00002-of-00004.safetensors`.
struct ShardName {
    std::string before; ///< "model-"
    std::string after;  ///< "-of-00004.safetensors"
    int count = 0;
    std::size_t digits = 1; ///< The least, reached with leading zeros.

    std::string numbered(int number) const;
};

std::optional<ShardName> parseShardName(const fs::path& file);

/// "a, b, c and 12 more"
std::string fileNamesText(const std::vector<fs::path>& files);

} // namespace quantloupe
