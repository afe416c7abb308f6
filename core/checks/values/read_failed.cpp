#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findFailedReads(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        if (!scan.unread)
            continue;
        const TensorInfo& info = scan.tensor->info();
        const std::string extent =
            scan.unread->elements == info.elements()
                ? "could not be read"
                : fmt::format("could be read only in part, so {} of its {} are not checked",
                              countText(scan.unread->elements), countText(info.elements(), "element"));
        findings.push_back({.code = FindingCode::ReadFailed,
                            .severity = Severity::Error,
                            .tensor = info.name,
                            .message = fmt::format("{} {}. {}", info.name, extent, scan.unread->cause),
                            .place = placeInView(info, scan.unread->first)});
    }
}

} // namespace quantloupe
