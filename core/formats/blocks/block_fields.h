#pragma once

// What the block types are made of. A type is a struct of a block's fields, in file order and under ggml's
// names, with the rules for its search and a function that fills the fields.

#include "core/formats/blocks/block_search.h"
#include "core/formats/codec.h"

#include <bit>
#include <cstddef>

namespace quantloupe::blocks {

template <std::size_t Count>
using Bytes = std::array<std::uint8_t, Count>;
using Half = Bytes<2>;

/// One block of a batch.
struct BlockChoice {
    const BatchChoice& batch;
    int firstRun;
    const std::uint8_t* codes;

    Half scaleUnit() const { return std::bit_cast<Half>(encodeF16(batch.scaleUnits[firstRun])); }
    Half offsetUnit() const { return std::bit_cast<Half>(encodeF16(batch.offsetUnits[firstRun])); }
    /// K types subtract their offsets.
    Half negatedOffsetUnit() const { return std::bit_cast<Half>(encodeF16(-batch.offsetUnits[firstRun])); }

    /// Each plus `bias`.
    template <std::size_t Count>
    Bytes<Count> scaleFactors(int bias = 0) const
    {
        return bytesOf<Count>(batch.scaleFactors, bias);
    }

    template <std::size_t Count>
    Bytes<Count> offsetFactors() const
    {
        return bytesOf<Count>(batch.offsetFactors, 0);
    }

private:
    template <std::size_t Count>
    static Bytes<Count> bytesOf(const std::array<float, mostRuns>& factors, int bias)
    {
        Bytes<Count> bytes;
        for (std::size_t run = 0; run < Count; ++run)
            bytes[run] = static_cast<std::uint8_t>(static_cast<int>(factors[run]) + bias);
        return bytes;
    }
};

/// Packs `Bits` bits of each number, from bit `Shift` on. The plane is cut into stretches of `Width` bytes.
/// The lowest fields of a stretch take `Width` consecutive numbers, the next fields the next, and so on.
template <int Bits, int Width, int Shift = 0, std::size_t Count>
void packPlane(const std::uint8_t* numbers, Bytes<Count>& plane)
{
    Bytes<Count> packed{};
    for (std::size_t stretch = 0; stretch < Count; stretch += Width) {
        for (int bit = 0; bit < 8; bit += Bits, numbers += Width) {
            for (int i = 0; i < Width; ++i)
                packed[stretch + i] |=
                    static_cast<std::uint8_t>(((numbers[i] >> Shift) & ((1 << Bits) - 1)) << bit);
        }
    }
    plane = packed;
}

/// The six-bit factors of Q4_K and Q5_K. The last four runs keep their top bits above the first four's
/// factors.
inline Bytes<12> packSixBitFactors(const BlockChoice& choice)
{
    const auto scales = choice.scaleFactors<8>();
    const auto offsets = choice.offsetFactors<8>();
    Bytes<12> packed;
    for (int run = 0; run < 4; ++run) {
        packed[run] = static_cast<std::uint8_t>(scales[run] | ((scales[run + 4] >> 4) << 6));
        packed[run + 4] = static_cast<std::uint8_t>(offsets[run] | ((offsets[run + 4] >> 4) << 6));
        packed[run + 8] = static_cast<std::uint8_t>((scales[run + 4] & 15) | ((offsets[run + 4] & 15) << 4));
    }
    return packed;
}

} // namespace quantloupe::blocks
