#pragma once

#include <filesystem>
#include <vector>

namespace quantloupe {

/// The file that stands for each model in a folder (an index, one shard of a set, or the model itself),
/// likeliest first. What a trainer saves beside a model is none.
std::vector<std::filesystem::path> modelsIn(const std::filesystem::path& folder);

} // namespace quantloupe
