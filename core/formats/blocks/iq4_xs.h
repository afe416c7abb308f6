#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Iq4Xs {
    static constexpr Steps reaches{-2.2F, 2.6F, 21};
    static constexpr Steps largestFactors{32, 21, 12};
    static constexpr BlockRules rules{.levels = Levels::NonLinear,
                                      .codeBits = 4,
                                      .run = 32,
                                      .factorBits = 6,
                                      .reaches = reaches,
                                      .bothSigns = true,
                                      .largestFactors = largestFactors};

    Half d;
    Bytes<2> scalesHigh;
    Bytes<4> scalesLow;
    Bytes<128> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        const auto factors = choice.scaleFactors<8>(32);
        packPlane<2, 1, 4>(factors.data(), scalesHigh);
        packPlane<4, 1>(factors.data(), scalesLow);
        packPlane<4, 16>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
