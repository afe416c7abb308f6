#include "app/cli/analysis_summary.h"
#include "app/cli/comparison_summary.h"
#include "app/cli/evaluation_summary.h"
#include "app/cli/findings_summary.h"
#include "app/cli/job_monitor.h"
#include "app/cli/job_options.h"
#include "core/base/text.h"
#include "core/jobs/report_job.h"
#include "core/planning/plan_verdict.h"
#include "core/report/check_json.h"
#include "core/report/evaluation_json.h"
#include "core/report/json_reports.h"
#include "core/report/plan_json.h"

namespace quantloupe::cli {
namespace {

void printSavedJson(const Report& report, const TextSink& sink)
{
    if (const auto* analysis = std::get_if<Analysis>(&report.result))
        writeAnalysisJson(*analysis, sink);
    else if (const auto* check = std::get_if<CheckResult>(&report.result))
        writeCheckJson(*check, sink);
    else if (const auto* evaluation = std::get_if<Evaluation>(&report.result))
        writeEvaluationJson(*evaluation, sink);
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
    out.line({{plan.checkpoint, Style::Bold},
              {" · " + countText(plan.tensors.size(), "planned tensor") + " · " + plan.layout, Style::Dim}});
    out.paragraph({}, planVerdict(plan));
    printFindings(out, plan.findings, unfolded);
}

void printSaved(Console& out, const Evaluation& evaluation, bool unfolded)
{
    printEvaluationSummary(out, evaluation, std::nullopt, unfolded);
}

std::vector<Finding> runReport(const Arguments& arguments, Console& out)
{
    const std::vector<std::string> saved = arguments.all(Option::Saved);
    const ReportJob job{.savedFiles = {saved.begin(), saved.end()},
                        .gates = gateOptionsFrom(arguments),
                        .reports = reportOptionsFrom(arguments)};
    Report report = runInTerminal(job, arguments, "Reporting");

    if (arguments.has(Option::Json))
        printSavedJson(report, out.sink());
    else if (!arguments.has(Option::Report) && !arguments.has(Option::Quiet))
        std::visit([&](const auto& result) { printSaved(out, result, arguments.has(Option::All)); },
                   report.result);
    return std::move(findingsOf(report));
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
