#pragma once

// The arrays that no layout takes: scales of no weight, signs of a layout that is not known, and values.

#include "core/layouts/assembly.h"

namespace quantloupe {

/// They concern activations and the KV cache, so they are part of no weight. A vector under one of these
/// names is a learned parameter, unless it has an entry for each expert; those of heads are [heads, 1, 1].
bool isActivationScale(const StoredTensor& stored);

/// Takes the scales of activations and the KV cache, and reports those of weights that hold no codes.
void takeLeftoverScales(Assembly& assembly);

struct LayoutSign {
    const StoredTensor* array = nullptr; ///< Null if there is no sign.
    std::string_view layout;
};

/// An array whose name belongs to a layout that is not read.
LayoutSign signOfUnreadLayout(std::span<const StoredTensor* const> arrays);
/// An array that only quantized checkpoints have, or null.
const StoredTensor* signOfQuantization(std::span<const StoredTensor* const> arrays);
/// Whether the arrays could be no layout's codes, whatever a config beside them says.
bool holdOnlyValues(std::span<const StoredTensor* const> arrays);

} // namespace quantloupe
