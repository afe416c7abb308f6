#pragma once

// From the files of one part of a model to its arrays.

#include "core/opening/checkpoint.h"
#include "core/opening/model_files.h"

namespace quantloupe {

struct ComponentContents {
    ContainerContents contents; ///< Sorted by name, with the part's prefix.
    bool isDamaged = false;
    /// What is absent cannot be told from what is lost. Otherwise no array is left that needs a lost one.
    bool hasUnknownLosses = false;
};

/// Reads the headers, and adds the files, the twins and any damage to `checkpoint`.
ComponentContents readComponent(Checkpoint& checkpoint, const ComponentFiles& part, OnDamage onDamage,
                                const std::stop_token& stop);

} // namespace quantloupe
