#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q41 {
    static constexpr Steps reaches{-1.5F, 1.2F, 7};
    static constexpr BlockRules rules{.levels = Levels::Offset, .codeBits = 4, .run = 32, .reaches = reaches};

    Half d, m;
    Bytes<16> qs;

    void pack(const BlockChoice& choice)
    {
        d = choice.scaleUnit();
        m = choice.offsetUnit();
        packPlane<4, 16>(choice.codes, qs);
    }
};

} // namespace quantloupe::blocks
