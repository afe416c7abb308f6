#pragma once

// How the rules on values say where something is. Rows and columns are those of the view.

#include "core/checks/values/tensor_scan.h"
#include "core/layouts/places.h"
#include "core/results/finding_code.h"
#include "core/results/list_text.h"

#include <fmt/core.h>

namespace quantloupe {

/// "NaN" or "infinity"
std::string_view nonfiniteName(float value);
/// "NaN", "infinite" or "NaN or infinite", as its elements are.
std::string_view nonfiniteKind(const TensorScan& scan);
/// "[3, 0, 2]": the index into the tensor's own shape.
std::string elementIndexText(const TensorInfo& tensor, const Rect& element);
/// "tile [1, 2] of expert 3 (rows 128 to 255, columns 256 to 259)", or "expert 3" for a tile that spans it.
std::string tileText(const TensorInfo& tensor, const Spot& tile);
/// Those after the first: " Also tiles [0, 1], [2, 2], [2, 3] and 7 more." Empty if there are none.
std::string otherTilesText(const TensorInfo& tensor, const Spots& tiles);
/// "NAME has 3 scales `kind`: the scale of TILE is `fault`. Also tiles ...", or "In NAME, the scale ..." for
/// one.
std::string faultyScalesText(const TensorInfo& tensor, const Spots& scales, std::string_view kind,
                             std::string_view fault);

} // namespace quantloupe
