#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q3K {
    static constexpr Steps reaches{-1.5F, 4, 20};
    static constexpr Steps largestFactors{32, 21, 12};
    static constexpr BlockRules rules{.levels = Levels::Centred,
                                      .codeBits = 3,
                                      .run = 16,
                                      .factorBits = 6,
                                      .reaches = reaches,
                                      .bothSigns = true,
                                      .largestFactors = largestFactors};

    Bytes<32> hmask;
    Bytes<64> qs;
    Bytes<8> scalesLow;
    Bytes<4> scalesHigh;
    Half d;

    void pack(const BlockChoice& choice)
    {
        packPlane<1, 32, 2>(choice.codes, hmask);
        packPlane<2, 32>(choice.codes, qs);
        const auto factors = choice.scaleFactors<16>(32);
        packPlane<4, 8>(factors.data(), scalesLow);
        packPlane<2, 4, 4>(factors.data(), scalesHigh);
        d = choice.scaleUnit();
    }
};

} // namespace quantloupe::blocks
