#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q51 {
    static constexpr Steps reaches{-2.2F, 0.9F, 8};
    static constexpr BlockRules rules{.levels = Levels::Offset, .codeBits = 5, .run = 32, .reaches = reaches};

    Half d, m;
    Bytes<4> qh;
    Bytes<16> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        m = choice.offsetUnit();
        packPlane<1, 1, 4>(choice.codes, qh);
        packPlane<4, 16>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
