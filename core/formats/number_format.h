#pragma once

#include "core/formats/codec.h"

#include <quantloupe/dtype.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace quantloupe {

/// A format that schemes can round to.
struct NumberFormat {
    std::string_view name;
    std::string_view description;
    int bits;
    std::optional<FloatSpec> floating; ///< Nothing for integers.
    std::optional<DType> dtype;        ///< Where files have a type for it.

    float maxValue() const { return floating ? floating->max : static_cast<float>((1 << (bits - 1)) - 1); }
    float minPositiveNormal() const { return floating ? floating->minNormal() : 1; }
};

std::span<const NumberFormat> numberFormats();
const NumberFormat* findNumberFormat(std::string_view name);

/// Nothing unless `dtype` is one of the signed 8-bit floats.
std::optional<FloatSpec> fp8Spec(DType dtype);
/// The types that have an fp8Spec().
std::vector<DType> fp8Types();

} // namespace quantloupe
