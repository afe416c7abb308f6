#pragma once

#include "core/checks/loaders.h"
#include "core/writing/output_layout.h"

namespace quantloupe {

inline constexpr std::string_view keptAsStack = "a stack of experts";
inline constexpr std::string_view keptAsInputsFirst = "stored inputs first, unlike a Linear layer";

inline constexpr std::string_view keptAsUnknown = "not known to be a linear layer in this family";

/// One for each tensor, with `whyKept` for all but the linear layers and the stacks of experts that the
/// target loads quantized. Without a layout, each tensor is a set of its own.
std::vector<Assignment> classifyTensors(const Checkpoint& checkpoint, const OutputLayout* layout,
                                        std::optional<Loader> target);

/// A stack that stays unquantized is written as it is, unless others are split or a loader needs it split.
void settleSplitStacks(std::span<Assignment> tensors, const ModelDescription& model,
                       const OutputLayout& layout);

} // namespace quantloupe
