#pragma once

// How findings say where something is.

#include "core/layouts/tensor.h"

namespace quantloupe {

/// A rectangle of the stored orientation, with outputs as rows.
Rect placeInView(const TensorInfo& tensor, const Rect& stored);
/// "row 3", "rows 0 to 127"
std::string spanText(std::string_view noun, std::int64_t first, std::int64_t count);

} // namespace quantloupe
