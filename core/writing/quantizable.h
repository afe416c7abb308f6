#pragma once

#include "core/writing/output_layout.h"

namespace quantloupe {

inline constexpr std::string_view keptAsStack = "a stack of experts";
inline constexpr std::string_view keptAsInputsFirst = "stored inputs first, unlike a Linear layer";

/// One for each tensor, with `whyKept` for all but the ordinary linear layers. Without `fusesSets`, each
/// tensor is a set of its own.
std::vector<Assignment> classifyTensors(const Checkpoint& checkpoint, bool fusesSets);

} // namespace quantloupe
