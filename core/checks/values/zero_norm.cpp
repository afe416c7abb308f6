#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"
#include "core/model/blueprint.h"

namespace quantloupe {

void findZeroNorms(const Checkpoint& checkpoint, std::span<const TensorScan> scans,
                   std::vector<Finding>& findings)
{
    for (const Component& component : checkpoint.components) {
        // Many families add 1 to their norms, so only a known family is judged.
        const auto blueprint = Blueprint::of(*component.config, checkpoint.metadata, component.model);
        if (!blueprint || !blueprint->storesGainsOfNorms)
            continue;
        for (const TensorScan& scan : scans) {
            const TensorInfo& info = scan.tensor->info();
            if (scan.zeroMatrices.empty() || info.shape.size() != 1 ||
                !info.name.starts_with(component.prefix))
                continue;
            const ExpectedTensor* expected =
                blueprint->find(info.name.substr(component.prefix.size())).tensor;
            if (expected == nullptr || !expected->isNorm())
                continue;
            findings.push_back(
                {FindingCode::ZeroWeight, Severity::Warning, info.name,
                 fmt::format("All {} of {} are 0. In models of the type {} this weight is the norm's gain, "
                             "so the norm passes nothing on.",
                             countText(info.elements(), "value"), info.name, blueprint->familyName),
                 "trained gains", "only zeros"});
        }
    }
}

} // namespace quantloupe
