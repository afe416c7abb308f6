#include "core/results/tensor_concern.h"

#include "core/base/text.h"

namespace quantloupe {

TensorConcern::TensorConcern(std::span<const Finding> findings, std::span<const TensorAnalysis> tensors)
{
    for (const Finding& finding : findings) {
        if (finding.tensor) {
            int& gravity = m_concerns[*finding.tensor].gravity;
            gravity = std::max(gravity, 1 + static_cast<int>(finding.severity));
        }
    }
    for (const TensorAnalysis& tensor : tensors) {
        double& least = m_concerns[tensor.name].leastDb;
        for (const SchemeResult& result : tensor.results) {
            least = result.errors.nonfiniteDecoded > 0
                        ? -std::numeric_limits<double>::infinity()
                        : std::min(least, result.errors.sqnrDb().value_or(least));
        }
    }
}

TensorConcern::Concern TensorConcern::of(std::string_view tensor) const
{
    const auto found = m_concerns.find(tensor);
    return found == m_concerns.end() ? Concern() : found->second;
}

bool TensorConcern::comesBefore(std::string_view left, std::string_view right) const
{
    const Concern first = of(left);
    const Concern second = of(right);
    if (first.gravity != second.gravity)
        return first.gravity > second.gravity;
    return first.leastDb != second.leastDb ? first.leastDb < second.leastDb : naturalLess(left, right);
}

} // namespace quantloupe
