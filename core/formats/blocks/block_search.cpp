// Highway includes this file once for each instruction set. The -inl.h files beside it are its parts.
//
// Each lane of a vector works on one run, and sums over runs are scalar. So no result depends on the number
// of lanes.

#include "core/formats/blocks/block_search.h"

#include <algorithm>
#include <cmath>
#include <limits>

// A batch may have only eight runs, which is too few for AVX-512. SSE4 has nothing to add to SSSE3.
#define HWY_DISABLED_TARGETS                                                                                 \
    (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_AVX3 | HWY_AVX3_DL | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/blocks/block_search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quantloupe::blocks::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// clang-format off: each part uses those before it.
#include "core/formats/blocks/lanes-inl.h"
#include "core/formats/blocks/levels-inl.h"
#include "core/formats/blocks/batch-inl.h"
#include "core/formats/blocks/fits-inl.h"
#include "core/formats/blocks/units-inl.h"
// clang-format on

/// For blocks of a single run, whose scale and offset are F16 values.
template <class L>
void chooseHalves(const L& levels, const Batch& batch, BatchChoice& choice)
{
    for (int group = 0; group < batch.groupCount; ++group) {
        const Runs& runs = batch.groups[group];
        Grid best{splat(0), splat(0)};
        Floats least = splat(infinity);
        for (const Fit& fit : shortlistOf(levels, batch, runs)) {
            const Floats scale = halfScale(fit.scale);
            const Grid grid{scale, L::hasOffset ? nearestHalf(fit.offsetFor(scale)) : splat(0)};
            keepBetter(grid, errorOf(levels, runs, grid), best, least);
        }
        storeRuns(best.scale, choice.scaleUnits, group);
        storeRuns(best.offset, choice.offsetUnits, group);
    }
    choice.scaleFactors.fill(1);
    choice.offsetFactors.fill(1);
}

template <class L>
void chooseCodes(const L& levels, const Batch& batch, int count, BatchChoice& choice)
{
    for (int group = 0; group < batch.groupCount; ++group) {
        const Runs& runs = batch.groups[group];
        const Placement placement(
            runs, {loadRuns(choice.scaleUnits, group) * loadRuns(choice.scaleFactors, group),
                   loadRuns(choice.offsetUnits, group) * loadRuns(choice.offsetFactors, group)});
        std::array<std::array<std::int32_t, lanes>, longestRun> codes;
        for (int i = 0; i < runs.length; ++i)
            hn::StoreU(hn::ConvertTo(di, levels.code(placement.of<L>(runs.values[i]))), di, codes[i].data());
        for (int lane = 0, first = group * lanes * runs.length; lane < lanes && first < count; ++lane) {
            for (int i = 0; i < runs.length; ++i)
                choice.codes[first + i] = static_cast<std::uint8_t>(codes[i][lane]);
            first += runs.length;
        }
    }
}

template <class L>
void decode(const L& levels, const BatchChoice& choice, int length, int count, float* HWY_RESTRICT decoded)
{
    for (int run = 0; run * length < count; ++run) {
        const float scale = choice.scaleUnits[run] * choice.scaleFactors[run];
        const float offset = choice.offsetUnits[run] * choice.offsetFactors[run];
        for (int i = run * length; i < (run + 1) * length; ++i) {
            const float scaled = scale * levels.level(choice.codes[i]);
            decoded[i] = L::hasOffset ? scaled + offset : scaled;
        }
    }
}

template <class L>
void searchWith(const Batch& batch, int count, BatchChoice& choice, float* decoded)
{
    const L levels(batch.rules.codeBits);
    if (batch.rules.factorBits == 0)
        chooseHalves(levels, batch, choice);
    else
        UnitSearch<L>(levels, batch).choose(choice);
    chooseCodes(levels, batch, count, choice);
    if (batch.mirrored) {
        choice.scaleUnits.fill(-choice.scaleUnits[0]);
        choice.offsetUnits.fill(-choice.offsetUnits[0]);
    }
    if (decoded != nullptr)
        decode(levels, choice, batch.rules.run, count, decoded);
}

} // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): HWY_EXPORT names it.
void searchOnTarget(const BlockRules& rules, const float* values, const float* weights, int count,
                    BatchChoice& choice, float* decoded)
{
    const Batch batch(rules, values, weights, count);
    switch (rules.levels) {
    case Levels::Centred:
        searchWith<EvenLevels<false>>(batch, count, choice, decoded);
        break;
    case Levels::Offset:
        searchWith<EvenLevels<true>>(batch, count, choice, decoded);
        break;
    case Levels::NonLinear:
        searchWith<TableLevels>(batch, count, choice, decoded);
        break;
    }
}

} // namespace quantloupe::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace quantloupe::blocks {

HWY_EXPORT(searchOnTarget);

void searchBatch(const BlockRules& rules, const float* values, const float* weights, int count,
                 BatchChoice& choice, float* decoded)
{
    HWY_DYNAMIC_DISPATCH(searchOnTarget)(rules, values, weights, count, choice, decoded);
}

} // namespace quantloupe::blocks

#endif
