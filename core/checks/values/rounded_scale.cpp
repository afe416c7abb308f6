#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {
namespace {

/// MX formats round their scales down and clip, by design.
bool hasRoundedScales(const TensorScan& scan)
{
    return scan.scales.tiles > 0 && scan.scales.powersOfTwo == scan.scales.tiles &&
           scan.tensor->planes()->tile() != Extent{1, 32};
}

/// Under a scale that was rounded up first, one E4M3 tile in 20 reaches the top code, and four in a row do so
/// once in 160,000 times. Under one that was rounded afterwards, all do.
bool crowdTheTop(const ScaleCensus& scales)
{
    return scales.tiles >= 4 && 10 * scales.atTopCode >= 9 * scales.tiles;
}

} // namespace

void findRoundedScales(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    ScaleCensus all;
    for (const TensorScan& scan : scans) {
        if (hasRoundedScales(scan))
            all.merge(scan.scales);
    }
    for (const TensorScan& scan : scans) {
        const ScaleCensus& own = scan.scales;
        if (!hasRoundedScales(scan))
            continue;
        // Tiles with one scale may share one maximum, and then count as a single chance.
        const bool isEvident = crowdTheTop(own) && own.least != own.most;
        if (!isEvident && !(crowdTheTop(all) && 10 * own.atTopCode >= 9 * own.tiles))
            continue;
        const TensorInfo& info = scan.tensor->info();
        const std::string found =
            fmt::format("{} of {} at the top code", countText(own.atTopCode), countText(own.tiles, "tile"));
        findings.push_back(
            {FindingCode::RoundedScale, Severity::Warning, info.name,
             fmt::format("The scales of {} are powers of two, yet it has {}: the scales were rounded "
                         "after the codes were chosen, so tiles are off by up to a factor of 2.",
                         info.name, found),
             "few tiles at the top code", found});
    }
}

} // namespace quantloupe
