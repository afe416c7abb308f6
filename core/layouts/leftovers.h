#pragma once

// The arrays that no layout takes: scales of no weight, signs of a layout that is not known, and values.

#include "core/layouts/assembly.h"

namespace quantloupe {

/// They concern activations and the KV cache, so they are part of no weight. A vector under one of these
/// names is a learned parameter, unless it has an entry for each expert; those of heads are [heads, 1, 1].
bool isActivationScale(const StoredTensor& stored);
/// One of those, for the keys in the KV cache.
bool isKeyCacheScale(const StoredTensor& stored);

/// Removes the other arrays of the weights that have lost one with a damaged shard. Codes without their
/// scale, and scales without their codes, would only look like further faults.
void dropStrandedArrays(std::vector<StoredTensor>& arrays, const std::set<std::string>& lost);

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
