// Highway includes this file once for each instruction set, each time in a namespace of its own.

#include "core/compute/scan_kernels.h"

#include <array>
#include <cstring>

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/simd/scan_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef QUANTLOUPE_SCALAR_SCAN
#define QUANTLOUPE_SCALAR_SCAN

namespace quantloupe {
namespace {

/// `stride` is the length of a whole row.
std::uint8_t scalarPeakRank(ByteCoding coding, const std::uint8_t* codes, Extent extent, std::int64_t stride)
{
    std::uint8_t peak = 0;
    for (std::int64_t row = 0; row < extent.rows; ++row) {
        for (std::int64_t col = 0; col < extent.cols; ++col)
            peak = std::max(peak, rankOf(coding, codes[(row * stride) + col]));
    }
    return peak;
}

template <auto PeakRank>
std::uint8_t raisePeaksBy(ByteCoding coding, const std::uint8_t* codes, Extent extent, std::int64_t run,
                          std::uint8_t* peaks)
{
    std::uint8_t highest = 0;
    for (std::int64_t col = 0; col < extent.cols; col += run, ++peaks) {
        const std::uint8_t peak =
            PeakRank(coding, codes + col, {extent.rows, std::min(run, extent.cols - col)}, extent.cols);
        *peaks = std::max(*peaks, peak);
        highest = std::max(highest, peak);
    }
    return highest;
}

std::uint32_t scalarPeakBits(int bits, const std::byte* values, std::int64_t count)
{
    std::uint32_t peak = 0;
    for (std::int64_t i = 0; i < count; ++i) {
        std::uint32_t word = 0;
        std::memcpy(&word, values + (i * bits / 8), bits == 16 ? 2 : 4);
        peak = std::max(peak, word & ((1U << (bits - 1)) - 1));
    }
    return peak;
}

} // namespace
} // namespace quantloupe

#endif

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

HWY_BEFORE_NAMESPACE();
namespace quantloupe::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
HWY_INLINE hn::TFromD<D> largestLane(D d, hn::Vec<D> vector)
{
    std::array<hn::TFromD<D>, hn::MaxLanes(D())> stored;
    hn::StoreU(vector, d, stored.data());
    hn::TFromD<D> largest = 0;
#pragma omp simd reduction(max : largest)
    for (std::size_t lane = 0; lane < stored.size(); ++lane)
        largest = largest > stored[lane] ? largest : stored[lane];
    return largest;
}

template <ByteCoding Coding, typename D>
HWY_INLINE hn::Vec<D> ranksAt(D d, const std::uint8_t* codes)
{
    const auto bytes = hn::LoadU(d, codes);
    const auto magnitudes = hn::And(bytes, hn::Set(d, 0x7F));
    if constexpr (Coding == ByteCoding::TwosComplement)
        return hn::Min(bytes, hn::Sub(hn::Zero(d), bytes));
    else if constexpr (Coding == ByteCoding::Fnuz)
        return hn::Or(magnitudes, hn::VecFromMask(d, hn::Eq(bytes, hn::Set(d, 0x80))));
    else
        return magnitudes;
}

/// Rows must be a vector long at least. Their last vector overlaps the one before, which no maximum minds.
template <ByteCoding Coding, typename D>
HWY_INLINE std::uint8_t peakRankOn(D d, const std::uint8_t* codes, Extent extent, std::int64_t stride)
{
    constexpr std::int64_t lanes = hn::MaxLanes(D());
    const std::int64_t last = extent.cols - lanes;
    auto peaks = hn::Zero(d);
    for (std::int64_t row = 0; row < extent.rows; ++row, codes += stride) {
        for (std::int64_t col = 0; col < last; col += lanes)
            peaks = hn::Max(peaks, ranksAt<Coding>(d, codes + col));
        peaks = hn::Max(peaks, ranksAt<Coding>(d, codes + last));
    }
    return largestLane(d, peaks);
}

template <ByteCoding Coding>
HWY_INLINE std::uint8_t peakRankIn(const std::uint8_t* codes, Extent extent, std::int64_t stride)
{
    constexpr hn::ScalableTag<std::uint8_t> widest;
    if (extent.cols >= static_cast<std::int64_t>(hn::MaxLanes(widest)))
        return peakRankOn<Coding>(widest, codes, extent, stride);
    if (extent.cols >= 16)
        return peakRankOn<Coding>(hn::CappedTag<std::uint8_t, 16>(), codes, extent, stride);
    return scalarPeakRank(Coding, codes, extent, stride);
}

std::uint8_t peakRank(ByteCoding coding, const std::uint8_t* codes, Extent extent, std::int64_t stride)
{
    if (coding == ByteCoding::SignAndMagnitude)
        return peakRankIn<ByteCoding::SignAndMagnitude>(codes, extent, stride);
    return coding == ByteCoding::Fnuz ? peakRankIn<ByteCoding::Fnuz>(codes, extent, stride)
                                      : peakRankIn<ByteCoding::TwosComplement>(codes, extent, stride);
}

/// Without its sign a float orders as an integer does, and every target can compare signed ones.
template <typename Word>
std::uint32_t peakBitsOf(const std::byte* values, std::int64_t count)
{
    constexpr hn::ScalableTag<Word> d;
    constexpr hn::ScalableTag<std::uint8_t> dBytes;
    constexpr std::int64_t lanes = hn::MaxLanes(d);
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(values);
    const auto magnitude = hn::Set(d, hwy::LimitsMax<Word>());
    auto peaks = hn::Zero(d);
    for (; count >= lanes; count -= lanes, bytes += lanes * sizeof(Word))
        peaks = hn::Max(peaks, hn::And(hn::BitCast(d, hn::LoadU(dBytes, bytes)), magnitude));
    return std::max<std::uint32_t>(
        largestLane(d, peaks),
        scalarPeakBits(8 * sizeof(Word), reinterpret_cast<const std::byte*>(bytes), count));
}

std::uint32_t peakBits(int bits, const std::byte* values, std::int64_t count)
{
    return bits == 16 ? peakBitsOf<std::int16_t>(values, count) : peakBitsOf<std::int32_t>(values, count);
}

constexpr ScanKernels vectorScan{raisePeaksBy<peakRank>, peakBits};

} // namespace
} // namespace quantloupe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE

namespace quantloupe {

const ScanKernels& scanKernels(std::string_view target)
{
    static constexpr ScanKernels scalar{raisePeaksBy<scalarPeakRank>, scalarPeakBits};
    const std::array<std::pair<std::string_view, const ScanKernels*>, 5> compiled{{
        {"avx512", HWY_CHOOSE_AVX3(vectorScan)},
        {"avx2", HWY_CHOOSE_AVX2(vectorScan)},
        {"sse4", HWY_CHOOSE_SSE4(vectorScan)},
        {"ssse3", HWY_CHOOSE_SSSE3(vectorScan)},
        {"neon", HWY_CHOOSE_NEON(vectorScan)},
    }};
    for (const auto& [name, kernels] : compiled) {
        if (name == target && kernels != nullptr)
            return *kernels;
    }
    return scalar;
}

} // namespace quantloupe

#endif
