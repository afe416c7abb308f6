#include "core/checks/gates.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/results/finding_code.h"
#include "core/results/result.h"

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

Gates::Gates(std::string_view failOn, const std::vector<std::string>& allowed)
{
    const std::string severity = lowercase(trimmed(failOn));
    if (!isAmong(severity, {"warning", "error"}))
        throw usageError("--fail-on takes warning or error, not \"{}\".", failOn);
    m_leastFailing = severity == "warning" ? Severity::Warning : Severity::Error;

    for (const std::string& text : allowed) {
        const std::size_t colon = text.find(':');
        const std::string typed = lowercase(trimmed(text.substr(0, colon)));
        const std::optional<FindingCode> code = parseFindingCode(typed);
        if (!code)
            throw usageError("--allow takes the code of a finding, such as missing-scale; \"{}\" is none.",
                             typed);
        Allowance allowance{*code, colon == std::string::npos ? "" : text.substr(colon + 1)};
        // An unset shell variable must not come to allow every tensor.
        if (colon != std::string::npos && allowance.glob.empty())
            throw usageError("--allow {} has no pattern after its colon.", text);
        m_allowed.push_back(std::move(allowance));
    }
}

void Gates::allow(std::vector<Finding>& findings) const
{
    for (Finding& finding : findings) {
        if (finding.severity != Severity::Note && isAllowed(finding)) {
            finding.message += fmt::format(" (An allowed {}.)", severityName(finding.severity));
            finding.severity = Severity::Note;
        }
    }
}

bool Gates::fails(const Finding& finding) const
{
    return finding.severity >= m_leastFailing && !isAllowed(finding);
}

bool Gates::isAllowed(const Finding& finding) const
{
    return std::ranges::any_of(m_allowed, [&](const Allowance& allowance) {
        return allowance.code == finding.code &&
               (allowance.glob.empty() || (finding.tensor && matchesGlob(*finding.tensor, allowance.glob)));
    });
}

std::vector<Finding> gateOnSqnr(const Analysis& analysis, double minimumDb)
{
    std::vector<Finding> findings;
    if (analysis.tensors.empty())
        findings.push_back({FindingCode::BelowMinSqnr, Severity::Error, std::nullopt,
                            "No tensor was measured, so none reaches the minimum."});
    for (const TensorAnalysis& tensor : analysis.tensors) {
        for (std::size_t scheme = 0; scheme < analysis.schemes.size(); ++scheme) {
            const SchemeResult& result = tensor.results.at(scheme);
            if (const auto failure =
                    result.whyKept.empty() ? gateFailure(result.errors, minimumDb) : std::nullopt) {
                const std::string& how =
                    tensor.counterpart ? tensor.counterpart->layout : analysis.schemes[scheme];
                findings.push_back({FindingCode::BelowMinSqnr, Severity::Error, tensor.name,
                                    fmt::format("{} under {} {}.", tensor.name, how, *failure)});
            }
        }
    }
    return findings;
}

} // namespace quantloupe
