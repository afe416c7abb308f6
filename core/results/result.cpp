#include "core/results/result.h"

namespace quantloupe {

std::optional<double> SchemeResult::bitsPerWeight() const
{
    if (elements == 0)
        return std::nullopt;
    return static_cast<double>(storedBits) / static_cast<double>(elements);
}

void SchemeResult::merge(const SchemeResult& other)
{
    errors.merge(other.errors);
    elements += other.elements;
    storedBits += other.storedBits;
}

std::vector<SchemeResult> Analysis::totals() const
{
    std::vector<SchemeResult> sums(schemes.size());
    for (const TensorAnalysis& tensor : tensors) {
        for (std::size_t scheme = 0; scheme < sums.size(); ++scheme)
            sums[scheme].merge(tensor.results[scheme]);
    }
    return sums;
}

} // namespace quantloupe
