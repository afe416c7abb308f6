#pragma once

// The usual ways in which a Packing's parts are stored. The caller has checked the arrays' shapes.

#include "core/layouts/packed.h"

namespace quantloupe {

/// Which end of a byte holds its first field.
enum class FieldOrder : std::uint8_t { LowFirst, HighFirst };

/// Splits a stream of unsigned fields of 1 to 8 bits, from field `first` on. HighFirst is for 4 bits only.
void unpackFields(const std::byte* stream, int bits, FieldOrder order, std::int64_t first, std::int64_t count,
                  std::uint8_t* out);

/// Each of a matrix's `rows` rows is a stream of `rowBytes` bytes, whatever type the array is labelled with.
CodeReader bitRows(StoredTensor array, std::int64_t rows, std::int64_t rowBytes, int bits,
                   FieldOrder order = FieldOrder::LowFirst);

/// A grid of size `grid` for each matrix, of any type that canWiden(). Relabel U8 as F8E8M0 for MX scales.
GridReader floatGrid(StoredTensor array, Extent grid);

/// For a grid that is stored with its rows and columns swapped.
GridReader transposedGrid(GridReader stored);

/// The values of an array of floats; none if it is of another type, or too long to count as a header.
std::vector<float> readSmallArray(const StoredTensor& array);

} // namespace quantloupe
