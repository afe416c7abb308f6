#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findAbsurdValues(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& runs = scan.absurdRuns;
        if (runs.count == 0)
            continue;
        const TensorInfo& info = scan.tensor->info();
        const Spot& first = runs.first.front();
        const std::string found = fmt::format("values up to {:.3g}", first.value);
        findings.push_back(
            {FindingCode::AbsurdValues, Severity::Warning, info.name,
             fmt::format(
                 "{} has {} of adjacent values that are over a thousand times the usual ones, as when "
                 "bytes are overwritten. {} starts at {}, and has {}.",
                 info.name, countText(runs.count, "run"), runs.count > 1 ? "The first" : "It",
                 elementIndexText(info, first.place), found),
             "single outliers at most", found, placeInView(info, first.place)});
    }
}

} // namespace quantloupe
