#pragma once

#include "core/formats/blocks/block_fields.h"

namespace quantloupe::blocks {

struct Q2K {
    static constexpr Steps reaches{-0.5F, 1.1F, 5};
    static constexpr Steps largestFactors{16, 12, 5};
    static constexpr BlockRules rules{.levels = Levels::Offset,
                                      .codeBits = 2,
                                      .run = 16,
                                      .factorBits = 4,
                                      .reaches = reaches,
                                      .largestFactors = largestFactors};

    Bytes<16> scales;
    Bytes<64> qs;
    Half d, dmin;

    void pack(const BlockChoice& choice)
    {
        const auto scaleFactors = choice.scaleFactors<16>();
        const auto offsetFactors = choice.offsetFactors<16>();
        for (std::size_t run = 0; run < scales.size(); ++run)
            scales[run] = static_cast<std::uint8_t>(scaleFactors[run] | (offsetFactors[run] << 4));
        packPlane<2, 32>(choice.codes, qs);
        d = choice.scaleUnit();
        dmin = choice.negatedOffsetUnit();
    }
};

} // namespace quantloupe::blocks
