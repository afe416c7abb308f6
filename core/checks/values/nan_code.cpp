#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findNanCodes(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& codes = scan.nonfiniteElements;
        const Spots& tiles = scan.nonfiniteTiles;
        const TensorInfo& info = scan.tensor->info();
        if (codes.count == 0 || !info.quantized)
            continue;
        const std::string found = countText(codes.count, fmt::format("{} code", nonfiniteKind(scan)));
        Rect place = codes.first.front().place;
        std::string message = fmt::format("{} has {}, {}at {}", info.name, found,
                                          codes.count > 1 ? "the first " : "", elementIndexText(info, place));
        if (tiles.count > 0 && tiles.first.front().place.extent() != info.storedExtent()) {
            place = tiles.first.front().place;
            message += fmt::format(", in {}{}.{}",
                                   tiles.count > 1 ? countText(tiles.count, "tile") + ", starting with " : "",
                                   tileText(info, tiles.first.front()), otherTilesText(info, tiles));
        } else {
            message += info.matrices() > 1 ? fmt::format(", in {}.", expertsText(codes.matrices)) : ".";
        }
        findings.push_back({FindingCode::NanCode, Severity::Error, info.name, message, "finite codes", found,
                            placeInView(info, place)});
    }
}

} // namespace quantloupe
