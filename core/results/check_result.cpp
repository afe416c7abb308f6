#include "core/results/check_result.h"

#include "core/base/text.h"

#include <fmt/format.h>

namespace quantloupe {

std::string checkVerdict(const CheckResult& result)
{
    const auto errors = std::ranges::count(result.findings, Severity::Error, &Finding::severity);
    const auto warnings = std::ranges::count(result.findings, Severity::Warning, &Finding::severity);
    const std::string scope =
        (result.headersOnly ? "the headers of " : "") + countText(result.tensors, "tensor");
    // These two errors say nothing against the weights.
    const auto isOnlyError = [&](FindingCode code) {
        return errors == 1 &&
               std::ranges::find(result.findings, Severity::Error, &Finding::severity)->code == code;
    };
    if (isOnlyError(FindingCode::NothingChecked))
        return "Nothing was checked: there are no weights that can be read.";
    if (isOnlyError(FindingCode::HashesUnverified))
        return fmt::format("Not verified: there is no hash to compare with. No other error in {}.", scope);
    if (errors > 0) {
        return fmt::format("Not sound: {}{}{}.", countText(errors, "error"),
                           warnings > 0 ? " and " + countText(warnings, "warning") : "",
                           result.headersOnly ? " in the headers alone" : "");
    }
    if (warnings > 0)
        return fmt::format("No error in {}, but {} to look into.", scope, countText(warnings, "warning"));
    return fmt::format("No error or warning in {}.", scope);
}

std::string tensorParallelText(const std::vector<int>& sizes)
{
    return fmt::format("Tensor-parallel sizes that leave blocks and groups whole: {}.",
                       sizes.empty() ? "none" : fmt::to_string(fmt::join(sizes, ", ")));
}

} // namespace quantloupe
