#pragma once

#include <string>

namespace quantloupe {

/// Holds the packaged matrix product, which chooses its own code for each processor, against exact sums.
/// Returns the first disagreement, or "".
std::string checkMatrixProduct();

} // namespace quantloupe
