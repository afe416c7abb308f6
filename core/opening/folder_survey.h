#pragma once

#include "core/platform/file_system.h"

#include <vector>

namespace quantloupe {

/// The file that stands for each model in a folder (an index, one shard of a set, or the model itself),
/// likeliest first. What a trainer saves beside a model is none.
std::vector<fs::path> modelsIn(const fs::path& folder);
/// The ONNX files of a folder, or else of its subfolder `onnx`. modelsIn() leaves them out, since they are
/// exports of any other model that lies there.
std::vector<fs::path> onnxModelsIn(const fs::path& folder);

} // namespace quantloupe
