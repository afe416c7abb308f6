#pragma once

#include "core/layouts/packed.h"

namespace quantloupe {

/// Reads the columns of a matrix of 32-bit words, for weights that are stored transposed. A few columns would
/// take a tiny read for each row, so whole bands are read, and the latest are kept: 24 MiB for all matrices
/// together, beside the band that each Cursor holds and one spare.
class WordColumns {
public:
    explicit WordColumns(StoredTensor matrix);
    WordColumns(const WordColumns&) = delete;
    WordColumns& operator=(const WordColumns&) = delete;
    ~WordColumns();

    struct Band;

    /// One thread's view of words `first` to `first + count` of each column.
    class Cursor {
    public:
        Cursor(const WordColumns& columns, std::int64_t first, std::int64_t count)
            : m_columns(columns), m_first(first), m_count(count)
        {
        }

        /// Valid until the next call.
        const std::uint32_t* column(std::int64_t index);

    private:
        const WordColumns& m_columns;
        std::int64_t m_first;
        std::int64_t m_count;
        std::shared_ptr<Band> m_band;
    };

private:
    StoredTensor m_matrix;
};

/// For a matrix of words whose rows are streams of fields of up to 8 bits: row i of the result is field
/// `place(i)` of each stored row.
CodeReader fieldColumns(const StoredTensor& words, int bits, std::int64_t (*place)(std::int64_t row));

/// The transpose of a matrix of any type that canWiden().
GridReader floatColumns(const StoredTensor& matrix);

} // namespace quantloupe
