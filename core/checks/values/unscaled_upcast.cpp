#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findUnscaledUpcasts(const Checkpoint&, std::span<const TensorScan> scans, std::vector<Finding>& findings)
{
    constexpr float topOfE4m3 = 448;
    // With fewer, a table of sizes or other round numbers could lie on the grid.
    constexpr std::int64_t leastElements = 64;
    for (const TensorScan& scan : scans) {
        const TensorInfo& info = scan.tensor->info();
        if (scan.largest != topOfE4m3 || scan.leavesE4m3Grid || scan.unread || info.shape.size() < 2 ||
            info.elements() < leastElements) {
            continue;
        }
        findings.push_back(
            {FindingCode::UnscaledUpcast, Severity::Warning, info.name,
             fmt::format("{} is {}, but all its {} are E4M3 numbers and the largest is 448: they "
                         "are FP8 codes that were cast without their scale.",
                         info.name, info.dtype, countText(info.elements(), "value")),
             "codes times their scales", "bare E4M3 codes"});
    }
}

} // namespace quantloupe
