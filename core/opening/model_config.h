#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"
#include "core/layouts/settings.h"

namespace quantloupe {

/// The folder's config.json, or an empty object. Quantization settings that tools keep in a file of their
/// own, under an older key or in the weights' metadata appear as its `quantization_config`.
Config readModelConfig(const fs::path& folder, const Metadata& metadata);
/// Mistral's params.json. Other tools use that name for anything, so a file that is no JSON object gives
/// null.
Config readParamsIfAny(const fs::path& file);

} // namespace quantloupe
