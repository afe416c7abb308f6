#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findNegativeScales(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& scales = scan.negativeScales;
        if (scales.count == 0)
            continue;
        const TensorInfo& info = scan.tensor->info();
        const Spot& first = scales.first.front();
        const std::string value = fmt::format("{:.3g}", first.value);
        findings.push_back(
            {FindingCode::NegativeScale, Severity::Warning, info.name,
             faultyScalesText(info, scales, "below 0", value + ", which flips the sign of its weights"),
             "a scale above 0", value, placeInView(info, first.place)});
    }
}

} // namespace quantloupe
