#include "core/report/report_markdown.h"

#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "core/compare/compare.h"
#include "core/planning/plan_verdict.h"
#include "core/report/make_report.h"
#include "core/report/markdown.h"
#include "core/report/number_text.h"
#include "core/report/written_text.h"
#include "core/results/breakdown.h"
#include "core/results/evaluation_verdict.h"
#include "core/results/finding_groups.h"
#include "core/results/verdict.h"

#include <fmt/core.h>

#include <algorithm>

namespace quantloupe {
namespace {

// What keeps it to a screen.
constexpr std::size_t cardTableRows = 8;
constexpr std::size_t cardSchemes = 4;
constexpr std::size_t cardTensors = 3;
constexpr std::size_t cardCauses = 5;
constexpr std::size_t cardCommandBytes = 600;

using CardRow = std::vector<std::string>;

std::string cardCode(std::string_view text)
{
    return markdownCode(excerpt(text));
}

/// Renderers differ on whether a backslash keeps a bar in code from ending its cell.
std::string cardCell(std::string text)
{
    std::ranges::replace(text, '|', '/');
    return cardCode(text);
}

/// Tables and lists alike: a line for each of the first items, and one that counts the rest.
template <typename Item, typename ToLine>
std::string firstLines(const std::vector<Item>& items, std::size_t most, std::string_view aroundRest,
                       const ToLine& toLine)
{
    std::string lines;
    const std::size_t shown = items.size() <= most + 1 ? items.size() : most;
    for (const Item& item : std::span(items).first(shown))
        lines += toLine(item) + '\n';
    if (shown < items.size())
        lines += fmt::format(fmt::runtime(aroundRest), countText(items.size() - shown)) + '\n';
    return lines;
}

/// The first `textColumns` are set flush left, and the others flush right.
std::string cardTable(const CardRow& columns, std::size_t textColumns, const std::vector<CardRow>& rows)
{
    const auto line = [](const CardRow& cells) { return "| " + joined(cells, " | ") + " |"; };
    CardRow alignments(columns.size(), "--:");
    std::fill_n(alignments.begin(), textColumns, ":--");
    return fmt::format("{}\n{}\n{}\n", line(columns), line(alignments),
                       firstLines(rows, cardTableRows, "| and {} more |", line));
}

std::string causeBullet(const FindingGroup& group, std::span<const Finding> findings)
{
    const Finding& first = findings[group.members.front()];
    constexpr std::size_t longestMessage = 400;
    return fmt::format("- **{}** ({}, {}){} {}{}{}", markdownText(excerpt(kindOf(group.code).title)),
                       countText(group.members.size(), severityName(group.severity)),
                       cardCode(spellingOf(group.code)), group.members.size() > 1 ? ". The first:" : ":",
                       omitsItsTensor(first) ? cardCode(*first.tensor) + ": " : "",
                       markdownText(first.message.substr(0, longestMessage)),
                       first.message.size() > longestMessage ? "..." : "");
}

std::string cardFindings(std::span<const Finding> findings)
{
    if (findings.empty())
        return "";
    const auto bullet = [findings](const FindingGroup& group) { return causeBullet(group, findings); };
    return fmt::format("### Findings\n\n{}\n",
                       firstLines(groupFindings(findings), cardCauses, "- And {} more kinds.", bullet));
}

std::string cardScope(const Analysis& analysis, std::string_view verb)
{
    return fmt::format("{} {} with {}{}.", verb, countText(analysis.tensors.size(), "tensor"),
                       countText(analysis.totals().at(0).elements, "weight"),
                       analysis.skipped.empty() ? "" : ", and skipped " + countText(analysis.skipped.size()));
}

std::string schemeBullet(const Analysis& analysis, std::size_t scheme, const SchemeVerdict& verdict)
{
    const std::string& name = analysis.schemes[scheme];
    const std::string_view rest = std::string_view(verdict.sentence).substr(name.size());
    std::string bullet = fmt::format("- {} {}", cardCode(name), markdownText(rest));
    bullet += keptTensorsSentence(verdict.keptTensors);
    const std::size_t shown = std::min(verdict.standouts.size(), cardTensors);
    for (const Standout& standout : std::span(verdict.standouts).first(shown)) {
        const TensorAnalysis& tensor = analysis.tensors[standout.tensor];
        bullet += fmt::format("\n  - {}, {}: {}", cardCode(tensor.name),
                              sqnrText(tensor.results[scheme].errors), markdownText(standout.why));
    }
    return bullet;
}

std::string cardSchemeVerdicts(const Analysis& analysis)
{
    CardRow columns{"Scheme", "Bits/weight",  writtenSizeTitle(analysis),
                    "SQNR",   "Worst tensor", "Median tensor"};
    const bool isWeighted = analysis.totals().at(0).errors.weightedNoise.has_value();
    if (isWeighted)
        columns.emplace_back("Weighted error");
    std::vector<CardRow> rows;
    std::vector<std::string> bullets;
    for (std::size_t scheme = 0; scheme < analysis.schemes.size(); ++scheme) {
        const SchemeVerdict verdict = judgeScheme(analysis, scheme);
        const SchemeResult& total = verdict.total;
        rows.push_back({cardCell(analysis.schemes[scheme]), decimalText(total.bitsPerWeight(), 2),
                        writtenSizeText(analysis, scheme), "**" + sqnrText(total.errors) + "**",
                        decibelText(verdict.worstDb), decibelText(verdict.medianDb)});
        if (isWeighted)
            rows.back().push_back(weightedErrorText(total.errors));
        bullets.push_back(schemeBullet(analysis, scheme, verdict));
    }
    return fmt::format(
        "{}{}\n", cardTable(columns, 1, rows),
        firstLines(bullets, cardSchemes - 1, "- The full report judges {} more schemes.", std::identity()));
}

std::string comparisonCard(const Analysis& comparison)
{
    std::string text =
        fmt::format("## {} against {}\n\n**{}**\n\n{} {}\n\n", cardCode(comparison.other),
                    cardCode(comparison.checkpoint), markdownText(comparisonVerdict(comparison)),
                    cardScope(comparison, "Paired"), sqnrExplained);
    if (comparison.tensors.empty())
        return text;
    std::vector<CauseTotal> totals = causeTotals(comparison);
    std::ranges::stable_sort(totals, std::greater(),
                             [](const CauseTotal& total) { return total.result.errors.noise; });
    std::vector<CardRow> rows;
    const SchemeResult all = comparison.totals().front();
    CardRow columns{"Copy's layout", "Cause", "Tensors", "Bits/weight", "SQNR", "Expected"};
    if (all.errors.weightedNoise)
        columns.emplace_back("Weighted error");
    if (totals.size() > 1) {
        rows.push_back({"**All**", "", countText(comparison.tensors.size()),
                        decimalText(all.bitsPerWeight(), 2), "**" + sqnrText(all.errors) + "**", ""});
        if (all.errors.weightedNoise)
            rows.back().push_back("**" + weightedErrorText(all.errors) + "**");
    }
    for (const CauseTotal& total : totals) {
        rows.push_back({cardCell(std::string(total.layout)), cardCell(std::string(spellingOf(total.cause))),
                        countText(total.tensors), decimalText(total.result.bitsPerWeight(), 2),
                        sqnrText(total.result.errors), decibelText(total.expectedSqnrDb())});
        if (all.errors.weightedNoise)
            rows.back().push_back(weightedErrorText(total.result.errors));
    }
    text += cardTable(columns, 2, rows);

    std::string lowest;
    for (const TensorAnalysis* tensor : lowestSqnrPairs(comparison, cardTensors)) {
        const auto expected = tensor->counterpart.value_or(Counterpart{}).expectedSqnrDb;
        lowest +=
            fmt::format("- {}: {}{}\n", cardCode(tensor->name), sqnrText(tensor->results.front().errors),
                        expected ? ", where " + decibelText(expected) + " is expected" : "");
    }
    return lowest.empty() ? text : fmt::format("{}The lowest SQNR:\n\n{}\n", text, lowest);
}

std::string cardOf(const Analysis& analysis)
{
    if (!analysis.other.empty())
        return comparisonCard(analysis) + cardFindings(analysis.findings);
    const std::string body = analysis.tensors.empty()
                                 ? "There is no matrix of floats to analyze.\n\n"
                                 : fmt::format("{} {}\n\n{}", cardScope(analysis, "Measured"), sqnrExplained,
                                               cardSchemeVerdicts(analysis));
    return fmt::format("## What quantizing {} would lose\n\n{}{}", cardCode(analysis.checkpoint), body,
                       cardFindings(analysis.findings));
}

std::string cardOf(const CheckResult& result)
{
    std::string text =
        fmt::format("## Check of {}\n\n**{}**\n\n", cardCode(result.checkpoint), checkVerdict(result));
    if (result.tensorParallelSizes)
        text += tensorParallelText(*result.tensorParallelSizes) + "\n\n";
    text += cardFindings(result.findings);
    if (result.notChecked.empty())
        return text;
    const auto bullet = [](const std::string& sentence) { return "- " + markdownText(sentence); };
    return fmt::format("{}### Not checked\n\n{}\n", text,
                       firstLines(result.notChecked, cardCauses, "- And {} more.", bullet));
}

std::string cardOf(const Plan& plan)
{
    const std::vector<SchemeShare> shares = schemeShares(plan);
    double elements = 0;
    for (const SchemeShare& share : shares)
        elements += share.elements;
    std::vector<CardRow> rows;
    rows.reserve(shares.size());
    for (const SchemeShare& share : shares) {
        rows.push_back({cardCell(std::string(share.scheme)), countText(share.names.size()),
                        decimalText(share.bitsPerWeight(), 2), bytesText(share.bytes),
                        shareText(share.elements, elements), shareText(share.error, plan.error)});
    }
    return fmt::format(
        "## Plan for {}\n\n**{}** The plan covers {}, as {}{}.\n\n{}{}\n\n{}", cardCode(plan.checkpoint),
        planVerdict(plan), countText(plan.tensors.size(), "tensor"), cardCode(plan.layout),
        plan.target.empty() ? "" : " for " + cardCode(plan.target),
        cardTable({"Scheme", "Tensors", "Bits/weight", "Size", "Share of weights", "Share of error"}, 1,
                  rows),
        planBasisText(plan), cardFindings(plan.findings));
}

CardRow candidateCardRow(const Evaluation& evaluation, const CandidateResult& candidate)
{
    CardRow row{cardCell(candidate.name), bytesText(candidate.bytes),
                decimalText(candidate.bitsPerWeight, 2)};
    if (!candidate.kl) {
        row.insert(row.end(), 3, std::string(noNumber));
        return row;
    }
    row.push_back("**" + meanKlText(*candidate.kl) + "**");
    row.push_back(markdownText(percentText(candidate.top1Agreement)));
    row.push_back(fmt::format("{} ({})", perplexityText(candidate.perplexity),
                              perplexityChangeText(evaluation, candidate)));
    return row;
}

std::string cardOf(const Evaluation& evaluation)
{
    std::string verdict;
    for (const std::string& sentence : evaluationVerdict(evaluation))
        verdict += "- " + markdownText(sentence) + '\n';
    std::vector<CardRow> rows;
    std::vector<std::string> bullets;
    for (const RankedCandidate& ranked : rankCandidates(evaluation)) {
        const CandidateResult& candidate = *ranked.candidate;
        rows.push_back(candidateCardRow(evaluation, candidate));
        const std::string bullet = markdownText(fmt::format(
            "{} {} {}", layersSentence(candidate), tokenSentence(candidate), clippingSentence(candidate)));
        if (!bullet.empty() && candidate.kl && candidate.kind != CandidateKind::NoiseFloor)
            bullets.push_back("- " + bullet);
    }
    std::string text = fmt::format(
        "## Evaluation of {}\n\n{}\nRan on {}. The original takes {}, and its perplexity is {}. {}\n\n{}",
        cardCode(evaluation.checkpoint), verdict, markdownText(evaluatedTextText(evaluation)),
        bytesText(evaluation.referenceBytes), perplexityText(evaluation.referencePerplexity), klExplained,
        cardTable({"Candidate", "Size", "Bits/weight", "Mean KL", "Top-1 agreement", "Perplexity"}, 1, rows));
    if (!bullets.empty()) {
        text += fmt::format("### What suffers most\n\n{}\n",
                            firstLines(bullets, cardSchemes - 1, "- The full report has {} more candidates.",
                                       std::identity()));
    }
    return text + cardFindings(evaluation.findings);
}

} // namespace

void writeReportMarkdown(const Report& report, const TextSink& sink)
{
    sink("<!-- quantloupe report -->\n\n");
    if (!report.remark.empty())
        sink(fmt::format("> {}\n\n", markdownText(report.remark)));
    sink(std::visit([](const auto& result) { return cardOf(result); }, report.result));
    if (!report.part.isWhole())
        sink(fmt::format("**This is only part {}/{} of the job.** ", report.part.index, report.part.count));
    const bool isLong = report.command.size() > cardCommandBytes;
    sink(fmt::format("{} Made by quantloupe {} on {}:\n{}\n", reportCaveat(report),
                     markdownText(excerpt(report.version)), cardCode(report.device),
                     markdownCode(report.command.substr(0, cardCommandBytes) + (isLong ? "..." : ""))));
}

} // namespace quantloupe
