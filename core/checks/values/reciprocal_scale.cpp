#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {

void findReciprocalScales(const Checkpoint&, std::span<const TensorScan> scans,
                          std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        // Outliers make a few tiles large, and never most of them.
        const ScaleCensus& scales = scan.scales;
        if (2 * scales.absurd <= scales.tiles)
            continue;
        const TensorInfo& info = scan.tensor->info();
        const float top = topCodeOf(scan.tensor->planes()->codeValues());
        findings.push_back(
            {FindingCode::ReciprocalScale, Severity::Warning, info.name,
             fmt::format("The scales of {} look like reciprocals: they let it reach {:.3g}, where "
                         "their reciprocals would give at most {:.3g}.",
                         info.name, double{top} * scales.most, double{top} / scales.least),
             fmt::format("scales below {:.3g}", absurdScale(top)),
             fmt::format("scales up to {:.3g}", scales.most)});
    }
}

} // namespace quantloupe
