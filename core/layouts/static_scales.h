#pragma once

// The scales of activations and of the KV cache that a quantized copy stores.

#include "core/containers/stored_tensor.h"

#include <functional>

namespace quantloupe {

/// The names that the scale of a weight's input may have. The first is the usual one.
std::vector<std::string> inputScaleNames(std::string_view weightName);

/// A code stands for (its value - zero) * scale.
struct StaticScale {
    float scale = 1;
    float zero = 0;
};

struct StoredScales {
    std::string name; ///< Of their array.
    /// One, or one for each expert or head. Empty unless all are positive and finite.
    std::vector<StaticScale> values;
};

/// Gives null for a name that no array has.
using ArrayFinder = std::function<const StoredTensor*(std::string_view name)>;

/// Reads the first of `names` that is there, with its zero points. Nothing if none is.
std::optional<StoredScales> readStaticScales(std::span<const std::string> names, const ArrayFinder& find);

/// Whether a runtime multiplies a layer's input by this array, as AWQ and SmoothQuant may ask it to.
bool rescalesInputs(const StoredTensor& array);

} // namespace quantloupe
