#include "core/checks/rules.h"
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
        findings.push_back({FindingCode::NonfiniteScale, Severity::Error, info.name,
                            faultyScalesText(info, scales, "that are not finite", value),
                            fmt::format("a finite {}", first.part), value, placeInView(info, first.place)});
    }
}

} // namespace quantloupe
