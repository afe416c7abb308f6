// Highway includes this file once for each instruction set. The loops are plain, and the compiler vectorises
// them for that set.

#include "core/base/widest_target.h"
#include "core/compute/unpack_kernels.h"

#include <algorithm>
#include <array>

#define HWY_DISABLED_TARGETS                                                                                 \
    (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_AVX3 | HWY_SSE4 | HWY_SSSE3)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/simd/unpack.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quantloupe::HWY_NAMESPACE {
namespace {

void decodeRuns(const CodeRuns& row, float* HWY_RESTRICT out)
{
    const std::uint8_t* HWY_RESTRICT codes = row.codes;
    const float first = row.firstValue;
    for (std::int64_t i = 0, group = 0, runEnd = row.run - row.skipped; i < row.count;
         runEnd += row.run, ++group) {
        const float zero = row.zeros != nullptr ? row.zeros[group] : 0.0F;
        const float scale = row.scales[group];
        const float bias =
            row.biases != nullptr ? row.biases[group] : -0.0F; // It changes not even a zero's sign.
        for (const std::int64_t end = std::min(runEnd, row.count); i < end; ++i)
            out[i] = ((first + static_cast<float>(codes[i]) - zero) * scale) + bias;
    }
}

void decodeScattered(const ScatteredCodes& row, std::span<float> table, float* HWY_RESTRICT out)
{
    const float* HWY_RESTRICT values = row.values.data();
    const std::size_t valueCount = row.values.size();
    float* HWY_RESTRICT weights = table.data();
    for (std::size_t group = 0, start = 0; start < table.size(); ++group, start += valueCount) {
        const float zero = row.zeros[group];
        const float scale = row.scales[group];
        for (std::size_t code = 0; code < valueCount; ++code)
            weights[start + code] = (values[code] - zero) * scale;
    }
    // The places are added up in vectors. The lookups are not, as many processors gather slowly.
    std::array<std::uint16_t, 512> places; // NOLINT(*-member-init): filled before each use.
    for (std::size_t first = 0; first < row.tableStarts.size(); first += places.size()) {
        const std::size_t count = std::min(places.size(), row.tableStarts.size() - first);
        for (std::size_t i = 0; i < count; ++i)
            places[i] = row.tableStarts[first + i] + row.codes[first + i];
#pragma GCC unroll 8
        for (std::size_t i = 0; i < count; ++i)
            out[first + i] = weights[places[i]];
    }
}

} // namespace
} // namespace quantloupe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace quantloupe {

void decodeCodeRuns(const CodeRuns& row, float* out)
{
    static const auto decode = QUANTLOUPE_WIDEST(decodeRuns);
    decode(row, out);
}

void decodeScatteredCodes(const ScatteredCodes& row, std::span<float> table, float* out)
{
    static const auto decode = QUANTLOUPE_WIDEST(decodeScattered);
    decode(row, table, out);
}

} // namespace quantloupe

#endif
