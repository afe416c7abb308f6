#include "core/results/breakdown.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace quantloupe {

std::vector<SchemeShare> schemeShares(const Plan& plan)
{
    std::vector<SchemeShare> shares;
    for (const PlannedTensor& tensor : plan.tensors) {
        auto share = std::ranges::find(shares, tensor.scheme, &SchemeShare::scheme);
        if (share == shares.end())
            share = shares.insert(share, {tensor.scheme});
        share->names.push_back({tensor.name});
        share->elements += static_cast<double>(tensor.elements);
        share->bytes += tensor.bytes;
        share->error += tensor.error;
    }
    std::ranges::stable_sort(shares, {}, &SchemeShare::bitsPerWeight);
    return shares;
}

std::vector<CauseTotal> causeTotals(const Analysis& comparison)
{
    std::map<std::pair<std::string_view, std::string_view>, CauseTotal> byKind;
    for (const TensorAnalysis& tensor : comparison.tensors) {
        const auto& other = tensor.counterpart;
        if (!other)
            continue;
        CauseTotal& total = byKind[{other->layout, spellingOf(other->cause)}];
        total.layout = other->layout;
        total.cause = other->cause;
        ++total.tensors;
        total.result.merge(tensor.results.front());
        if (other->expectedSqnrDb) {
            const double signal = tensor.results.front().errors.signal;
            total.expectedSignal += signal;
            total.expectedNoise += signal / std::pow(10, *other->expectedSqnrDb / 10);
        }
    }
    std::vector<CauseTotal> totals;
    totals.reserve(byKind.size());
    for (const auto& entry : byKind)
        totals.push_back(entry.second);
    return totals;
}

std::vector<const TensorAnalysis*> lowestSqnrPairs(const Analysis& comparison, std::size_t count)
{
    std::vector<std::pair<double, const TensorAnalysis*>> lossy;
    for (const TensorAnalysis& tensor : comparison.tensors) {
        if (const auto db = tensor.results.front().errors.sqnrDb(); db && tensor.counterpart)
            lossy.emplace_back(*db, &tensor);
    }
    std::ranges::sort(lossy);
    std::vector<const TensorAnalysis*> lowest(std::min(lossy.size(), count));
    for (std::size_t index = 0; index < lowest.size(); ++index)
        lowest[index] = lossy[index].second;
    return lowest;
}

} // namespace quantloupe
