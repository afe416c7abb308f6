#include "core/base/text.h"
#include "core/checks/rules.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {
namespace {

/// Where `namesWeights`, a matrix of another name may be a buffer, such as a cache, that is saved empty.
bool isWeightMatrix(const TensorInfo& tensor, bool namesWeights)
{
    const Extent matrix = tensor.storedExtent();
    return matrix.rows > 1 && matrix.cols > 1 &&
           (!namesWeights || tensor.role.isLearned || tensor.role.isBareProjection || tensor.quantized ||
            tensor.matrices() > 1);
}

} // namespace

void findZeroWeights(const Checkpoint& checkpoint, std::span<const TensorScan> scans,
                     std::vector<Finding>& findings)
{
    const bool namesWeights = std::ranges::any_of(
        checkpoint.tensors, [](const auto& tensor) { return tensor->info().role.isLearned; });
    for (const TensorScan& scan : scans) {
        const TensorInfo& info = scan.tensor->info();
        if (scan.zeroMatrices.empty() || !isWeightMatrix(info, namesWeights) || info.role.mayBeZero)
            continue;
        const bool isWhole = std::ssize(scan.zeroMatrices) == info.matrices();
        findings.push_back(
            {FindingCode::ZeroWeight, Severity::Warning, info.name,
             isWhole
                 ? fmt::format("All {} of {} are 0.",
                               countText(info.elements(), scan.hasBlankCodes ? "code" : "value"), info.name)
                 : fmt::format("{} is 0 throughout {}.", info.name, expertsText(scan.zeroMatrices)),
             "trained weights", "only zeros", Rect::whole(info.viewExtent(), scan.zeroMatrices.front())});
    }
}

} // namespace quantloupe
