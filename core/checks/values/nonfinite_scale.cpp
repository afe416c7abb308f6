#include "core/base/text.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findNonfiniteScales(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& scales = scan.nonfiniteScales;
        if (scales.count == 0)
            continue;
        const TensorInfo& info = scan.tensor->info();
        const Spot& first = scales.first.front();
        const std::string value(nonfiniteName(first.value));
        const std::string opening =
            scales.count == 1
                ? "In " + info.name + ","
                : fmt::format("{} has {} that are not finite:", info.name, countText(scales.count, "scale"));
        findings.push_back({"nonfinite-scale", Severity::Error, info.name,
                            fmt::format("{} the {} of {} is {}.{}", opening, first.part,
                                        tileText(info, first), value, otherTilesText(info, scales)),
                            fmt::format("a finite {}", first.part), value, placeInView(info, first.place)});
    }
}

} // namespace quantloupe
