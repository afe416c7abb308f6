#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q4K {
    static constexpr Steps reaches{-1.1F, 1.1F, 6};
    static constexpr Steps largestFactors{63, 55, 5};
    static constexpr BlockRules rules{.levels = Levels::Offset,
                                      .codeBits = 4,
                                      .run = 32,
                                      .factorBits = 6,
                                      .reaches = reaches,
                                      .largestFactors = largestFactors};

    Half d, dmin;
    Bytes<12> scales;
    Bytes<128> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        dmin = choice.negatedOffsetUnit();
        scales = packSixBitFactors(choice);
        packPlane<4, 32>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
