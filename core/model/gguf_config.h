#pragma once

#include "core/model/architecture.h"

namespace quantloupe {

/// What llama.cpp computes from a GGUF's keys, with its defaults for absent ones. Throws an input Error that
/// names the architecture or key which is not implemented. `title` names the model in it.
Architecture architectureOfGguf(const std::string& name, const Metadata& metadata, const std::string& title);

} // namespace quantloupe
