#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "core/compare/compare.h"

#include <fmt/core.h>

#include <map>

namespace quantloupe {
namespace {

/// "The commonest error: Scales inverted.", or nothing if there is none. It has no count, since the window
/// lists these findings together with those of a check.
std::optional<std::string> describeCommonest(const Analysis& comparison, Severity severity)
{
    std::map<std::string_view, std::uint64_t> counts;
    for (const Finding& finding : comparison.findings) {
        if (finding.severity == severity)
            ++counts[kindOf(finding.code).title];
    }
    if (counts.empty())
        return std::nullopt;
    const std::string_view title =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    return fmt::format("{} {}: {}.", counts.size() == 1 ? "The" : "The commonest", severityName(severity),
                       title);
}

} // namespace

std::string comparisonVerdict(const Analysis& comparison)
{
    if (const auto commonest = describeCommonest(comparison, Severity::Error))
        return fmt::format("The copy is not faithful to its original. {}", *commonest);
    if (comparison.tensors.empty())
        return "No tensor has been compared.";

    std::uint64_t identical = 0;
    std::uint64_t moved = 0;
    std::uint64_t doubtful = 0;
    for (const TensorAnalysis& tensor : comparison.tensors) {
        const FindingCode cause = tensor.counterpart ? tensor.counterpart->cause : FindingCode::None;
        identical += cause == FindingCode::Identical ? 1 : 0;
        moved += cause == FindingCode::MovedWeights ? 1 : 0;
        doubtful += isFault(cause) ? 1 : 0;
    }
    const std::string all = countText(comparison.tensors.size(), "tensor");
    const ErrorStats errors = comparison.totals().front().errors;
    const std::string weighted =
        errors.weightedNoise ? fmt::format(", and a weighted error of {:.3g}", *errors.weightedNoise) : "";
    const std::optional<double> db = errors.sqnrDb();
    const std::string overall = db ? fmt::format(" ({:.1f} dB over {}{})", *db, all, weighted) : "";
    std::string sentence = "The copy differs only by the noise expected of its formats" + overall;
    if (doubtful > 0) {
        sentence =
            fmt::format("The copy loses more than it should in {}{}", countText(doubtful, "tensor"), overall);
    } else if (moved > 0) {
        sentence = fmt::format(
            "The copy moves the weights of {} on purpose{}, so only running it can tell its quality",
            countText(moved, "tensor"), errors.weightedNoise ? overall : "");
    } else if (identical == comparison.tensors.size()) {
        sentence = fmt::format("The copy has the original's values exactly, in {}", all);
    }
    if (const auto warnings = describeCommonest(comparison, Severity::Warning))
        return fmt::format("{}. {}", sentence, *warnings);
    return sentence + ".";
}

} // namespace quantloupe
