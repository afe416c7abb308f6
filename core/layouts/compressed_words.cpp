#include "core/layouts/compressed_words.h"

#include "core/layouts/readers.h"

namespace quantloupe {
namespace {

std::vector<std::uint32_t> readWordRect(const StoredTensor& array, Extent matrix, const Rect& rect)
{
    std::vector<std::uint32_t> words(rect.area());
    array.readRect(matrix, rect, reinterpret_cast<std::byte*>(words.data()));
    return words;
}

} // namespace

std::int64_t WordFields::firstBit(std::int64_t field) const
{
    const int perWord = 32 / bits;
    return padded ? (field / perWord * 32) + (field % perWord * bits) : field * bits;
}

CodeReader wordRows(const StoredTensor& words, Extent matrix, WordFields fields)
{
    const Extent stored{matrix.rows, fields.words(matrix.cols)};
    if (!fields.padded)
        return bitRows(words, stored.rows, 4 * stored.cols, fields.bits);
    return [=](const Rect& rect, std::uint8_t* out) {
        const int perWord = 32 / fields.bits;
        const Rect part = rect.inTiles({1, perWord});
        const std::vector<std::uint32_t> read = readWordRect(words, stored, part);
        std::vector<std::uint8_t> line(part.cols * perWord);
        for (std::int64_t row = 0; row < rect.rows; ++row) {
            std::uint8_t* field = line.data();
            for (std::uint32_t word : std::span(read).subspan(row * part.cols, part.cols)) {
                for (int index = 0; index < perWord; ++index, word >>= fields.bits)
                    *field++ = word & ((1U << fields.bits) - 1);
            }
            std::copy_n(&line[rect.col % perWord], rect.cols, out + (row * rect.cols));
        }
    };
}

GridReader wordColumns(const StoredTensor& words, Extent grid, WordFields fields)
{
    return [=](const Rect& tiles, float* out) {
        const std::int64_t top = fields.firstBit(tiles.row) / 32;
        const std::vector<std::uint32_t> read =
            readWordRect(words, {fields.words(grid.rows), grid.cols},
                         {tiles.matrix, top, tiles.col, fields.words(tiles.endRow()) - top, tiles.cols});
        for (std::int64_t row = tiles.row; row < tiles.endRow(); ++row) {
            const std::int64_t bit = fields.firstBit(row);
            const std::uint32_t* low = &read[((bit / 32) - top) * tiles.cols];
            const std::uint32_t* high = (bit % 32) + fields.bits > 32 ? low + tiles.cols : low;
            for (std::int64_t col = 0; col < tiles.cols; ++col) {
                const std::uint64_t window = (std::uint64_t{high[col]} << 32) | low[col];
                const int field = static_cast<int>((window >> (bit % 32)) & ((1U << fields.bits) - 1));
                *out++ = static_cast<float>(field - (1 << (fields.bits - 1)));
            }
        }
    };
}

} // namespace quantloupe
