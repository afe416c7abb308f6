#include "core/base/text.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findZeroScales(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& scales = scan.zeroScales;
        if (scales.count == 0)
            continue;
        const TensorInfo& info = scan.tensor->info();
        const Spot& first = scales.first.front();
        const std::string opening =
            scales.count == 1 ? "In " + info.name + ","
                              : fmt::format("{} has {} of 0:", info.name, countText(scales.count, "scale"));
        const std::string_view effect = first.part == "scale"
                                            ? "over codes that are not, so its weights are lost"
                                            : "so no weight there can be recovered";
        findings.push_back({"zero-scale", Severity::Warning, info.name,
                            fmt::format("{} the {} of {} is 0, {}.{}", opening, first.part,
                                        tileText(info, first), effect, otherTilesText(info, scales)),
                            fmt::format("a {} above 0", first.part), "0", placeInView(info, first.place)});
    }
}

} // namespace quantloupe
