#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"

namespace quantloupe {

/// The folder's config.json, or an empty object. Quantization settings that tools keep in a file of their
/// own, under an older key or in the weights' metadata appear as its `quantization_config`.
Config readModelConfig(const std::filesystem::path& folder, const Metadata& metadata);

/// The settings in such a config, which multimodal models nest and MLX names otherwise; null if it has none.
const Config& quantizationSettings(const Config& config);

} // namespace quantloupe
