#include "core/formats/block_codec.h"

#include "core/formats/blocks/iq4_nl.h"
#include "core/formats/blocks/iq4_xs.h"
#include "core/formats/blocks/q2_k.h"
#include "core/formats/blocks/q3_k.h"
#include "core/formats/blocks/q4_1.h"
#include "core/formats/blocks/q4_k.h"
#include "core/formats/blocks/q5_0.h"
#include "core/formats/blocks/q5_1.h"
#include "core/formats/blocks/q5_k.h"
#include "core/formats/blocks/q6_k.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace quantloupe {
namespace blocks {
namespace {

template <typename Block>
constexpr int elementsOf = Block::rules.factorBits == 0 ? Block::rules.run : batchSize;

// Error feedback rounds one value at a time, so it cannot use the vectors of blocks/levels-inl.h.

float levelOfCode(const BlockRules& rules, int code)
{
    if (rules.levels == Levels::NonLinear)
        return static_cast<float>(nonLinearLevels[code]);
    return static_cast<float>(rules.levels == Levels::Centred ? code - (1 << (rules.codeBits - 1)) : code);
}

int codeNearest(const BlockRules& rules, float level)
{
    if (rules.levels != Levels::NonLinear) {
        const auto highest = static_cast<float>((1 << rules.codeBits) - 1);
        return static_cast<int>(roundToInteger(clamped(level - levelOfCode(rules, 0), 0, highest)));
    }
    int code = 0;
    for (std::size_t next = 1; next < nonLinearLevels.size(); ++next)
        code += 2 * level > static_cast<float>(nonLinearLevels[next - 1] + nonLinearLevels[next]) ? 1 : 0;
    return code;
}

/// Keeps the batch's scales, and chooses its codes again one by one, since each changes the values after it.
void roundInTurn(const BlockRules& rules, const BlockRow& row, std::int64_t first, int count,
                 BatchChoice& batch)
{
    for (int at = 0; at < count; ++at) {
        const int run = at / rules.run;
        const float scale = batch.scaleUnits[run] * batch.scaleFactors[run];
        const bool hasOffset = rules.levels == Levels::Offset;
        const float offset = hasOffset ? batch.offsetUnits[run] * batch.offsetFactors[run] : 0;
        if (const float level = (row.values[first + at] - offset) / scale; std::isfinite(level))
            batch.codes[at] = static_cast<std::uint8_t>(codeNearest(rules, level));
        const float scaled = scale * levelOfCode(rules, batch.codes[at]);
        const float decoded = hasOffset ? scaled + offset : scaled;
        if (row.decoded != nullptr)
            row.decoded[first + at] = decoded;
        row.onRounded(first + at, decoded);
    }
}

template <typename Block>
void encodeRow(const BlockRow& row)
{
    std::byte* next = row.blocks;
    for (std::int64_t first = 0; first < row.count; first += batchSize) {
        const auto count = static_cast<int>(std::min<std::int64_t>(batchSize, row.count - first));
        BatchChoice batch;
        searchBatch(Block::rules, row.values + first, row.weights != nullptr ? row.weights + first : nullptr,
                    count, batch, row.decoded != nullptr ? row.decoded + first : nullptr);
        if (row.onRounded)
            roundInTurn(Block::rules, row, first, count, batch);
        for (int start = 0; start < count; start += elementsOf<Block>, next += sizeof(Block)) {
            Block block;
            block.pack({batch, start / Block::rules.run, &batch.codes[start]});
            std::memcpy(next, &block, sizeof(Block));
        }
    }
}

template <typename Block>
constexpr BlockCodec codecOf(std::string_view name, std::string_view type, std::string_view fallback,
                             std::string_view description)
{
    static_assert(Block::rules.trials() <= mostTrials && Block::rules.largestFactors.count <= mostRuns);
    return {.name = name,
            .type = type,
            .description = description,
            .elements = elementsOf<Block>,
            .bytes = sizeof(Block),
            .run = Block::rules.run,
            .codeBits = Block::rules.codeBits,
            .fallback = fallback,
            .encode = encodeRow<Block>};
}

constexpr std::array codecs{
    codecOf<Q41>("q4_1", "Q4_1", "", "4-bit codes, with an F16 scale and offset for every 32"),
    codecOf<Q50>("q5_0", "Q5_0", "", "5-bit codes, with an F16 scale for every 32"),
    codecOf<Q51>("q5_1", "Q5_1", "", "5-bit codes, with an F16 scale and offset for every 32"),
    codecOf<Q2K>("q2_k", "Q2_K", "q4_0", "2-bit codes, with a 4-bit scale and offset for every 16"),
    codecOf<Q3K>("q3_k", "Q3_K", "q4_0", "3-bit codes, with a 6-bit scale for every 16"),
    codecOf<Q4K>("q4_k", "Q4_K", "q5_0", "4-bit codes, with a 6-bit scale and offset for every 32"),
    codecOf<Q5K>("q5_k", "Q5_K", "q5_1", "5-bit codes, with a 6-bit scale and offset for every 32"),
    codecOf<Q6K>("q6_k", "Q6_K", "q8_0", "6-bit codes, with an 8-bit scale for every 16"),
    codecOf<Iq4Nl>("iq4_nl", "IQ4_NL", "", "16 uneven levels, with an F16 scale for every 32"),
    codecOf<Iq4Xs>("iq4_xs", "IQ4_XS", "iq4_nl", "16 uneven levels, with a 6-bit scale for every 32"),
};

} // namespace
} // namespace blocks

std::span<const BlockCodec> blockCodecs()
{
    return blocks::codecs;
}

const BlockCodec* findBlockCodec(std::string_view name)
{
    const auto* const codec = std::ranges::find(blocks::codecs, name, &BlockCodec::name);
    return codec == blocks::codecs.end() ? nullptr : codec;
}

} // namespace quantloupe
