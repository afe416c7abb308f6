#pragma once

#include "core/compare/sample.h"

namespace quantloupe {

/// With an imatrix, llama.cpp fits each block's scale to the columns that have the largest inputs. Where one
/// column outweighs the rest, the block's other weights take whatever gain makes that column exact.
/// Moves the cells that show this from the sample's suspects to its `moved`.
void excuseImatrixCells(Sample& sample);

} // namespace quantloupe
