#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Iq4Nl {
    static constexpr Steps reaches{-2.5F, 3, 26};
    static constexpr BlockRules rules{
        .levels = Levels::NonLinear, .codeBits = 4, .run = 32, .reaches = reaches, .bothSigns = true};

    Half d;
    Bytes<16> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        packPlane<4, 16>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
