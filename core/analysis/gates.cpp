#include "core/analysis/gates.h"

#include "core/base/text.h"

#include <fmt/core.h>

#include <cmath>

namespace quantloupe {
namespace {

std::optional<std::string> gateFailure(const ErrorStats& errors, double minimumDb)
{
    if (errors.nonfiniteDecoded > 0)
        return fmt::format("has {} decoded as NaN or infinity",
                           countText(errors.nonfiniteDecoded, "finite value"));
    if (errors.count == 0)
        return "has no finite value to measure";
    const double db = errors.sqnrDb().value_or(-std::numeric_limits<double>::infinity());
    if (errors.noise == 0 || db >= minimumDb)
        return std::nullopt;
    // Rounded down, so that a near miss does not read as the minimum itself.
    return fmt::format("keeps {:.2f} dB, below the minimum of {} dB", std::floor(db * 100) / 100, minimumDb);
}

} // namespace

std::vector<Finding> gateOnSqnr(const Analysis& analysis, double minimumDb)
{
    std::vector<Finding> findings;
    if (analysis.tensors.empty())
        findings.push_back({"below-min-sqnr", Severity::Error, std::nullopt,
                            "No tensor was measured, so none reaches the minimum."});
    for (const TensorAnalysis& tensor : analysis.tensors) {
        for (std::size_t scheme = 0; scheme < analysis.schemes.size(); ++scheme) {
            if (const auto failure = gateFailure(tensor.results.at(scheme).errors, minimumDb)) {
                findings.push_back(
                    {"below-min-sqnr", Severity::Error, tensor.name,
                     fmt::format("{} under {} {}.", tensor.name, analysis.schemes[scheme], *failure)});
            }
        }
    }
    return findings;
}

} // namespace quantloupe
