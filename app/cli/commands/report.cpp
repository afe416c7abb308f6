#include "app/cli/analysis_summary.h"
#include "app/cli/comparison_summary.h"
#include "app/cli/findings_summary.h"
#include "app/cli/reports.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/report/check_json.h"
#include "core/report/json_reports.h"
#include "core/report/merge_reports.h"
#include "core/report/plan_json.h"
#include "core/report/saved_report.h"

namespace quantloupe::cli {
namespace {

void printSavedJson(const Report& report, const TextSink& sink)
{
    if (const auto* analysis = std::get_if<Analysis>(&report.result))
        writeAnalysisJson(*analysis, sink);
    else if (const auto* check = std::get_if<CheckResult>(&report.result))
        writeCheckJson(*check, sink);
    else
        writePlanJson(std::get<Plan>(report.result), sink);
}

void printSaved(Console& out, const Analysis& analysis, bool unfolded)
{
    if (analysis.other.empty())
        printAnalysisSummary(out, analysis, std::nullopt);
    else
        printComparisonSummary(out, analysis, std::nullopt, unfolded);
}

void printSaved(Console& out, const CheckResult& check, bool unfolded)
{
    out.line({{check.checkpoint, Style::Bold}, {" · " + countText(check.tensors, "tensor"), Style::Dim}});
    printFindings(out, check.findings, unfolded);
    out.line();
    out.paragraph({}, checkVerdict(check));
}

void printSaved(Console& out, const Plan& plan, bool unfolded)
{
    out.line({{plan.checkpoint, Style::Bold}, {" · " + plan.layout, Style::Dim}});
    out.paragraph({}, fmt::format("A plan for {}: {:.2f} bits per weight, and {} in all.",
                                  countText(plan.tensors.size(), "tensor"), plan.bitsPerWeight,
                                  bytesText(plan.bytes)));
    printFindings(out, plan.findings, unfolded);
}

/// A new minimum takes the place of the one that was saved.
void gateSaved(Report& report, double minimumDb)
{
    auto* analysis = std::get_if<Analysis>(&report.result);
    if (analysis == nullptr)
        throw usageError("--min-sqnr applies to an analysis or a comparison, not to a check or a plan.");
    std::erase_if(analysis->findings,
                  [](const Finding& finding) { return finding.code == "below-min-sqnr"; });
    std::ranges::move(gateOnSqnr(*analysis, minimumDb), std::back_inserter(analysis->findings));
}

std::vector<Finding> runReport(const Arguments& arguments, Console& out)
{
    const std::optional<double> minimumDb = arguments.number(Option::MinSqnr);
    const Reports reports(arguments);
    std::vector<NamedReport> parts;
    for (const std::string& file : arguments.all(Option::Saved))
        parts.push_back({file, readSavedReport(file)});
    Report report = mergeReports(std::move(parts));
    if (minimumDb)
        gateSaved(report, *minimumDb);
    std::vector<Finding>& findings =
        std::visit([](auto& result) -> std::vector<Finding>& { return result.findings; }, report.result);
    arguments.gates.allow(findings);

    reports.write(report);
    if (arguments.has(Option::Json))
        printSavedJson(report, out.sink());
    else if (!reports.wanted() && !arguments.has(Option::Quiet))
        std::visit([&](const auto& result) { printSaved(out, result, arguments.has(Option::All)); },
                   report.result);
    return std::move(findings);
}

std::string reportDetails()
{
    return R"(Needs no weights. The parts of an `analyze --part` merge in any order; if some
are missing, the result says which, and the exit status is 1.

Examples:
  quantloupe report loss.h5
  quantloupe report loss.h5 --report loss.html --min-sqnr 30
  quantloupe report part-*.h5 --report whole.h5
)";
}

} // namespace

Command reportCommand()
{
    return {.name = "report",
            .summary = "Show, export or merge saved analyses",
            .options = {Option::Saved, Option::Report, Option::Replace, Option::MinSqnr, Option::FailOn,
                        Option::Allow, Option::All, Option::Json, Option::Quiet},
            .details = reportDetails,
            .run = runReport};
}

} // namespace quantloupe::cli
