#pragma once

// The config of compressed-tensors, as far as decoding needs it.

#include "core/layouts/scaled_weight.h"

namespace quantloupe {

/// The `weights` of a config group.
struct CompressedScheme {
    bool isInteger = true;
    int bits = 8;
    bool symmetric = true;
    ScaleTiling tiling;
    bool reordersGroups = false; ///< So each weight has a `weight_g_idx`.

    friend bool operator==(const CompressedScheme&, const CompressedScheme&) = default;
};

struct CompressedConfig {
    bool isDeclared = false;
    /// Distinct. Empty where there is no config, or it only names presets.
    std::vector<CompressedScheme> schemes;
    /// The model was saved before compression, so float weights beside scales are values.
    bool keepsValues = false;
    /// Its writer is known to pack fields of 3, 5, 6 and 7 bits across word boundaries.
    bool packsAcrossWords = false;
    bool mayLackArrays = false; ///< Only one of the shards is open.
};

CompressedConfig readCompressedConfig(const Assembly& assembly);

} // namespace quantloupe
