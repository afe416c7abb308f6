// What follows from a device's features, and why.

#include "core/base/text.h"
#include "core/compute/hardware.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace quantloupe {
namespace {

using Features = QuantizationHardwareFeatures;

struct BlockAdvice {
    std::int64_t elements;
    std::string reason;
};

std::int64_t powerOfTwoWithin(std::int64_t wanted, std::int64_t least, std::int64_t most)
{
    return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::clamp(wanted, least, most)));
}

BlockAdvice adviseBlock(const Features& features)
{
    if (features.deviceKind != Device::Kind::Cpu) {
        constexpr std::int64_t perThread = 64;
        return {powerOfTwoWithin(features.maxParallelOps * perThread, 1 << 22, 1 << 26),
                fmt::format("Enough for each of the GPU's {} to take dozens of weights, so that the work "
                            "outlasts the launch and the copy's latency.",
                            countText(features.maxParallelOps, "resident thread"))};
    }
    constexpr std::int64_t least = 1 << 16;
    const std::int64_t fitting = features.cacheBytes / 4;
    if (fitting < least)
        return {least, "The smallest batch that repays a read from the file, because a thread's share of the "
                       "level-2 cache is small or unknown."};
    return {powerOfTwoWithin(fitting, least, 1 << 20),
            fmt::format("As 16-bit weights, a batch fills at most half of a thread's {} of level-2 cache, so "
                        "it stays there from the read to the last scheme.",
                        bytesText(features.cacheBytes))};
}

/// Operations beyond those that all schemes share: the load, the range, the error sums and the histogram.
struct SchemeCost {
    std::string_view scheme;
    double perWeight; ///< To scale, round and decode a weight. A division counts as 4.
    double perTile;   ///< To reduce a tile's range and derive its scale.
    double tileWeights;
};

constexpr std::array schemeCosts{
    SchemeCost{"int8:channel", 9, 40, 4096},
    SchemeCost{"fp8", 11, 40, 16384},
    SchemeCost{"int4:group128", 9, 40, 128},
    SchemeCost{"q8_0", 7, 40, 32},
    SchemeCost{"q4_0", 8, 40, 32},
    SchemeCost{"mxfp8", 11, 40, 32},
    SchemeCost{"mxfp4", 11, 40, 32},
    SchemeCost{"nf4", 32, 40, 64},   // 15 comparisons and as many selections.
    SchemeCost{"nvfp4", 22, 48, 16}, // The matrix is read twice, first for its range.
};

bool usesVectors(const Features& features)
{
    return features.deviceKind == Device::Kind::Cpu && features.supportsInt8Simd;
}

} // namespace

bool QuantizationHardwareFeatures::supportsDtypeEfficiently(DType dtype) const
{
    switch (dtype) {
    case DType::F32:
    case DType::I32:
    case DType::U32:
        return true;
    case DType::F64:
    case DType::I64:
    case DType::U64:
    case DType::C64:
        return deviceKind == Device::Kind::Cpu; // Most GPUs run 64-bit types at a fraction of their rate.
    case DType::Bool:
    case DType::I8:
    case DType::U8:
    case DType::I16:
    case DType::U16:
        return supportsInt8Simd;
    case DType::I4:
    case DType::U4:
        return supportsInt4Packed;
    default:
        return std::ranges::count(nativeFloats, dtype) > 0;
    }
}

std::int64_t QuantizationHardwareFeatures::optimalBlockSize() const
{
    return adviseBlock(*this).elements;
}

std::vector<std::string> QuantizationHardwareFeatures::performanceRanking() const
{
    // Vectors share the work on weights among their lanes, and not the work on tiles.
    const double lanes = usesVectors(*this) ? 8 : 1;
    std::array costs = schemeCosts;
    std::ranges::stable_sort(costs, {}, [lanes](const SchemeCost& cost) {
        return (cost.perWeight / lanes) + (cost.perTile / cost.tileWeights);
    });
    std::vector<std::string> ranking(costs.size());
    std::ranges::transform(costs, ranking.begin(), &SchemeCost::scheme);
    return ranking;
}

DeviceDescription describeDevice(DeviceFacts facts)
{
    DeviceDescription description{std::move(facts)};
    const Features& features = description.features;
    for (const DType dtype : {DType::F32, DType::BF16, DType::F16, DType::F8E4M3, DType::F8E5M2, DType::I8,
                              DType::F4, DType::I4}) {
        if (features.supportsDtypeEfficiently(dtype))
            description.efficientTypes.push_back(dtype);
    }
    BlockAdvice block = adviseBlock(features);
    description.blockSize = block.elements;
    description.blockSizeReason = std::move(block.reason);
    description.ranking = features.performanceRanking();
    description.rankingReason = fmt::format(
        "The speed of analysis, not of inference, estimated from the operations on each weight. {}",
        usesVectors(features)
            ? "Vectors speed up rounding more than finding scales, so large tiles come first."
            : "Each thread takes one weight at a time, so the simplest rounding comes first.");
    return description;
}

} // namespace quantloupe
