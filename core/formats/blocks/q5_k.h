#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q5K {
    static constexpr Steps reaches{-2, 0.7F, 7};
    static constexpr Steps largestFactors{63, 53, 6};
    static constexpr BlockRules rules{.levels = Levels::Offset,
                                      .codeBits = 5,
                                      .run = 32,
                                      .factorBits = 6,
                                      .reaches = reaches,
                                      .largestFactors = largestFactors};

    Half d, dmin;
    Bytes<12> scales;
    Bytes<32> qh;
    Bytes<128> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        dmin = choice.negatedOffsetUnit();
        scales = packSixBitFactors(choice);
        packPlane<1, 32, 4>(choice.codes, qh);
        packPlane<4, 32>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
