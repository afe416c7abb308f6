#include "core/inference/runtime_rounding.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/inference/matrix_rounder.h"
#include "core/inference/rounding_rules.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// Any static scale clips a little on a text that it was not calibrated on. These are well beyond that.
constexpr double noticeableOvershoot = 2;
constexpr double noticeableClippedShare = 1e-3;

/// How many times its threshold the worse of the two measures is.
double severityOfClipping(const StaticClipping& clipping)
{
    return std::max((clipping.largest / clipping.limit - 1) / (noticeableOvershoot - 1),
                    clipping.clippedShare / noticeableClippedShare);
}

/// `clippings` has the worst first.
std::optional<Finding> findingOfClippings(const std::string& candidate,
                                          std::span<const StaticClipping> clippings)
{
    const auto noticeable = std::ranges::count_if(
        clippings, [](const StaticClipping& clipping) { return severityOfClipping(clipping) >= 1; });
    if (noticeable == 0)
        return std::nullopt;
    const StaticClipping& worst = clippings.front();
    return Finding{
        FindingCode::ClippedActivations,
        Severity::Warning,
        worst.tensor,
        fmt::format("{} clips activations in {}. The worst is {}: its limit is {:.4g}, values reach "
                    "{:.4g}, and {:.2g}% of them are clipped.",
                    candidate, countText(noticeable, "place"), worst.tensor, worst.limit, worst.largest,
                    100 * worst.clippedShare),
        fmt::format("at most {:.4g}", worst.limit),
        fmt::format("{:.4g}", worst.largest)};
}

class RoundingByRules final : public RuntimeRounding {
public:
    explicit RoundingByRules(RoundingRules rules) : m_rules(std::move(rules)) {}

    bool roundsInputOf(const Tensor& weight) const override
    {
        return m_rules.ofInput.contains(weight.info().name);
    }

    // The experts of a layer share their static scale.
    void roundInput(const Tensor& weight, std::int64_t /*matrix*/, MatrixView values, std::int64_t context,
                    const Execution& execution) override
    {
        if (const auto rule = m_rules.ofInput.find(weight.info().name); rule != m_rules.ofInput.end())
            apply(rule->second, values, context, execution);
    }

    bool roundsCache() const override { return m_rules.ofOtherCaches.has_value(); }

    void roundCache(std::int64_t layer, Cached cached, MatrixView values, std::int64_t context,
                    const Execution& execution) override
    {
        if (const auto rule = m_rules.ofCache.find({layer, cached}); rule != m_rules.ofCache.end())
            apply(rule->second, values, context, execution);
        else if (m_rules.ofOtherCaches)
            apply(*m_rules.ofOtherCaches, values, context, execution);
    }

    std::vector<Finding> describe(CandidateResult& result) const override
    {
        std::string inputs;
        for (const std::string& text : m_rules.inputTexts)
            inputs.append(inputs.empty() ? "" : ", ").append(text);
        result.activations = m_rules.ofInput.empty() ? "none" : inputs;
        result.kvCache = roundsCache() ? m_rules.cacheText : "none";
        result.clippings = clippings();
        std::vector<Finding> findings = m_rules.findings;
        for (Finding& finding : findings)
            finding.message = result.name + ' ' + finding.message;
        if (std::optional<Finding> finding = findingOfClippings(result.name, result.clippings))
            findings.push_back(std::move(*finding));
        return findings;
    }

private:
    void apply(const RoundingRule& rule, MatrixView values, std::int64_t context, const Execution& execution)
    {
        if (rule.bound)
            m_counts[rule.subject].merge(clipMagnitudes(values, *rule.bound, execution));
        const std::int64_t heads = std::ssize(rule.scales);
        if (heads == 0) {
            m_rounder.round(rule.scheme, values, context, execution);
            return;
        }
        if (values.cols % heads != 0) {
            throw inputError("{} has {} scales, which do not divide the {} values of a token.", rule.subject,
                             heads, values.cols);
        }
        const std::int64_t width = values.cols / heads;
        for (std::int64_t head = 0; head < heads; ++head) {
            m_counts[rule.subject].merge(m_rounder.roundStatic(
                rule.scheme, rule.scales[head], values.colRange(head * width, width), execution));
        }
    }

    std::vector<StaticClipping> clippings() const
    {
        std::vector<StaticClipping> found;
        for (const auto& [subject, count] : m_counts) {
            if (count.clipped > 0) {
                found.push_back({subject, count.limit, count.largest,
                                 static_cast<double>(count.clipped) / static_cast<double>(count.values)});
            }
        }
        std::ranges::sort(found, {}, [](const StaticClipping& clipping) {
            return std::pair<double, std::string_view>(-severityOfClipping(clipping), clipping.tensor);
        });
        return found;
    }

    RoundingRules m_rules;
    MatrixRounder m_rounder;
    std::map<std::string, ClippingCount> m_counts; ///< By RoundingRule::subject.
};

} // namespace

std::unique_ptr<RuntimeRounding> RuntimeRounding::ofCopy(const Checkpoint& copy,
                                                         const RoundingOptions& options)
{
    return std::make_unique<RoundingByRules>(roundingRulesOfCopy(copy, options));
}

std::unique_ptr<RuntimeRounding> RuntimeRounding::ofAssignments(const Checkpoint& original,
                                                                const Assignments& assignments,
                                                                const RoundingOptions& options)
{
    return std::make_unique<RoundingByRules>(roundingRulesOfAssignments(original, assignments, options));
}

} // namespace quantloupe
