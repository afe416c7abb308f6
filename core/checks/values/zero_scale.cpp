#include "core/checks/rules.h"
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
        const std::string_view fault = first.part == "scale"
                                           ? "0, over codes that are not, so its weights are lost"
                                           : "0, so no weight there can be recovered";
        findings.push_back({FindingCode::ZeroScale, Severity::Warning, info.name,
                            faultyScalesText(info, scales, "of 0", fault),
                            fmt::format("a {} above 0", first.part), "0", placeInView(info, first.place)});
    }
}

} // namespace quantloupe
