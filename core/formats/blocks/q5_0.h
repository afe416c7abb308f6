#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q50 {
    static constexpr Steps reaches{-6, 4, 32};
    static constexpr BlockRules rules{
        .levels = Levels::Centred, .codeBits = 5, .run = 32, .reaches = reaches, .bothSigns = true};

    Half d;
    Bytes<4> qh;
    Bytes<16> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        packPlane<1, 1, 4>(choice.codes, qh);
        packPlane<4, 16>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
