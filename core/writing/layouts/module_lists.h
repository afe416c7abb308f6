#pragma once

// How configs name the modules that are kept, and those that are not.

#include "core/writing/output_layout.h"

namespace quantloupe {

struct KeptModules {
    /// Whatever a loader might take for a linear layer, by each full name that loaders give it, and the head
    /// even where it is tied.
    std::vector<std::string> names;
    /// The modules that hold a layer's experts. Thousands of kept experts are in this list only.
    std::vector<std::string> experts;
};

KeptModules listKeptModules(std::span<const Assignment> assignments, const ModelDescription& model);

/// Whether a loader will match the list of kept names loosely. Without a model type, none loads the output.
bool keptNamesCatch(const OutputLayout& layout, const ModelDescription& model);

/// A module whose name ends with a kept one's. Both are indexes of assignments.
struct NameCatch {
    std::size_t kept = 0; ///< Past the last for a head that has no tensor.
    std::size_t caught = 0;
};

std::vector<NameCatch> findNameCatches(std::span<const Assignment> assignments,
                                       const ModelDescription& model);

/// The indexes of the quantized tensors whose module's name ends with a kept one's.
std::vector<std::size_t> findCaughtByKeptNames(std::span<const Assignment> assignments,
                                               const ModelDescription& model);

/// A few `re:` patterns for just these modules, also under the wrappers that loaders add to a name or take
/// from it. A module that holds experts stands for all of them.
std::vector<std::string> patternsOfModules(std::span<const std::string> modules);

} // namespace quantloupe
