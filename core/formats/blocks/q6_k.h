#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q6K {
    static constexpr Steps reaches{-15, 1.5F, 36};
    static constexpr Steps largestFactors{128, 98, 16};
    static constexpr BlockRules rules{.levels = Levels::Centred,
                                      .codeBits = 6,
                                      .run = 16,
                                      .factorBits = 8,
                                      .reaches = reaches,
                                      .largestFactors = largestFactors};

    Bytes<128> ql;
    Bytes<64> qh;
    Bytes<16> scales;
    Half d;

    void pack(const BlockChoice& choice)
    {
        packPlane<4, 64>(choice.codes, ql);
        packPlane<2, 32, 4>(choice.codes, qh);
        scales = choice.scaleFactors<16>();
        d = choice.scaleUnit();
    }
};

} // namespace quantloupe::blocks
