#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"

namespace quantloupe {

/// The config.json under which transformers computes what llama.cpp computes from a GGUF's keys. Throws an
/// input Error for an architecture or a key that has no such config here. `title` names the model in it.
Config configOfGguf(const std::string& architecture, const Metadata& metadata, const std::string& title);

} // namespace quantloupe
