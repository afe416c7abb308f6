#include "core/layouts/readers.h"

#include "core/base/transpose.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/plain.h"

#include <cstring>

namespace quantloupe {
namespace {

std::uint8_t fieldAt(const std::uint8_t* stream, int bits, FieldOrder order, std::int64_t index)
{
    const std::int64_t bit = (order == FieldOrder::HighFirst ? index ^ 1 : index) * bits;
    unsigned window = stream[bit / 8];
    if ((bit % 8) + bits > 8)
        window |= static_cast<unsigned>(stream[(bit / 8) + 1]) << 8;
    return static_cast<std::uint8_t>((window >> (bit % 8)) & ((1U << bits) - 1));
}

/// Eight fields fill `Bits` bytes. They are moved apart in fours, then twos, then ones.
template <int Bits>
void unpackOctets(const std::uint8_t* __restrict stream, std::int64_t octets, std::uint8_t* __restrict out)
{
    const auto spread = [](std::uint64_t word, int fields, std::uint64_t repeat) {
        const std::uint64_t mask = ((std::uint64_t{1} << (fields * Bits)) - 1) * repeat;
        return (word & mask) | (((word >> (fields * Bits)) & mask) << (8 * fields));
    };
    const auto unpack = [&](std::int64_t octet, std::size_t bytes) {
        std::uint64_t word = 0;
        std::memcpy(&word, stream + (Bits * octet), bytes);
        word = spread(spread(spread(word, 4, 1), 2, 0x1'0000'0001), 1, 0x1'0001'0001'0001);
        std::memcpy(out + (8 * octet), &word, sizeof word);
    };
    // A whole word is one load, but near the end it would pass the stream's last byte.
    std::int64_t octet = 0;
    for (; octet < octets - 8; ++octet)
        unpack(octet, 8);
    for (; octet < octets; ++octet)
        unpack(octet, Bits);
}

void copyOctets(const std::uint8_t* stream, std::int64_t octets, std::uint8_t* out)
{
    std::copy_n(stream, 8 * octets, out);
}

template <FieldOrder Order>
void unpackNibbles(const std::uint8_t* __restrict stream, std::int64_t octets, std::uint8_t* __restrict out)
{
    constexpr int low = Order == FieldOrder::LowFirst ? 0 : 1;
    for (std::int64_t pair = 0; pair < 4 * octets; ++pair) {
        out[(2 * pair) + low] = stream[pair] & 15;
        out[(2 * pair) + 1 - low] = stream[pair] >> 4;
    }
}

} // namespace

void unpackFields(const std::byte* stream, int bits, FieldOrder order, std::int64_t first, std::int64_t count,
                  std::uint8_t* out)
{
    constexpr std::array byWidth{
        unpackOctets<1>, unpackOctets<2>, unpackOctets<3>, unpackNibbles<FieldOrder::LowFirst>,
        unpackOctets<5>, unpackOctets<6>, unpackOctets<7>, copyOctets};
    const auto unpack =
        order == FieldOrder::HighFirst ? unpackNibbles<FieldOrder::HighFirst> : byWidth.at(bits - 1);
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(stream);
    const std::int64_t head = std::min(roundUp(first, 8) - first, count);
    const std::int64_t octets = (count - head) / 8;
    for (std::int64_t i = 0; i < head; ++i)
        out[i] = fieldAt(bytes, bits, order, first + i);
    unpack(bytes + ((first + head) / 8 * bits), octets, out + head);
    for (std::int64_t i = head + (8 * octets); i < count; ++i)
        out[i] = fieldAt(bytes, bits, order, first + i);
}

CodeReader bitRows(StoredTensor array, std::int64_t rows, std::int64_t rowBytes, int bits, FieldOrder order)
{
    array.dtype = DType::U8;
    return [array = std::move(array), rows, rowBytes, bits, order](const Rect& rect, std::uint8_t* out) {
        // From a field that starts a byte.
        const std::int64_t skipped = rect.col % 8;
        const std::int64_t begin = (rect.col - skipped) * bits / 8;
        const std::int64_t length = ceilDiv(rect.endCol() * bits, 8) - begin;
        std::vector<std::byte> bytes(rect.rows * length);
        array.readRect({rows, rowBytes}, {rect.matrix, rect.row, begin, rect.rows, length}, bytes.data());
        for (std::int64_t row = 0; row < rect.rows; ++row)
            unpackFields(&bytes[row * length], bits, order, skipped, rect.cols, out + (row * rect.cols));
    };
}

GridReader floatGrid(StoredTensor array, Extent grid)
{
    return [array = std::move(array), grid](const Rect& tiles, float* out) {
        std::vector<std::byte> bytes;
        readFloats(array, grid, tiles, out, fastestCodec(), bytes);
    };
}

GridReader transposedGrid(GridReader stored)
{
    return [stored = std::move(stored)](const Rect& tiles, float* out) {
        std::vector<float> swapped(tiles.area());
        stored(tiles.transposed(), swapped.data());
        transposeInto(swapped.data(), tiles.extent().transposed(), out);
    };
}

std::vector<float> readSmallArray(const StoredTensor& array)
{
    constexpr std::int64_t mostElements = 1 << 16;
    const std::int64_t count = elementCount(array.shape);
    if (count == 0 || count > mostElements || array.blocks != nullptr || !isFloat(array.dtype) ||
        !canWiden(array.dtype))
        return {};
    std::vector<float> values(count);
    floatGrid(array, {1, count})({0, 0, 0, 1, count}, values.data());
    return values;
}

} // namespace quantloupe
