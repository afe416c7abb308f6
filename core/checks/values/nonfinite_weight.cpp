#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findNonfiniteWeights(const Checkpoint&, std::span<const TensorScan> scans,
                          std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& values = scan.nonfiniteElements;
        const TensorInfo& info = scan.tensor->info();
        if (values.count == 0 || info.quantized || info.role.kind == TensorKind::Mask ||
            (scan.infiniteElements == values.count && info.role.kind == TensorKind::Bound)) {
            continue;
        }
        const Rect& place = values.first.front().place;
        const std::string found = countText(values.count, fmt::format("{} value", nonfiniteKind(scan)));
        findings.push_back({FindingCode::NonfiniteWeight, Severity::Error, info.name,
                            fmt::format("{} has {}, {}at {}{}.", info.name, found,
                                        values.count > 1 ? "the first " : "", elementIndexText(info, place),
                                        info.matrices() > 1 ? ", in " + expertsText(values.matrices) : ""),
                            "finite values", found, placeInView(info, place)});
    }
}

} // namespace quantloupe
