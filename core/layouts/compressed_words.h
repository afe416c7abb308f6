#pragma once

// compressed-tensors' `pack-quantized` format: fields of 1 to 8 bits in I32 words, low bits first.

#include "core/layouts/packed.h"

namespace quantloupe {

struct WordFields {
    int bits = 4;
    /// No field crosses a word, as in older releases. It makes no difference where `bits` divides 32.
    bool padded = false;

    std::int64_t firstBit(std::int64_t field) const;
    std::int64_t words(std::int64_t fields) const { return ceilDiv(firstBit(fields - 1) + bits, 32); }
};

/// For a matrix whose fields run along its rows.
CodeReader wordRows(const StoredTensor& words, Extent matrix, WordFields fields);
/// For a grid whose fields run down its columns. Gives field - 2^(bits - 1).
GridReader wordColumns(const StoredTensor& words, Extent grid, WordFields fields);

} // namespace quantloupe
