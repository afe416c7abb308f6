#include "app/cli/plan_summary.h"

#include "app/cli/findings_summary.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/planning/plan_verdict.h"
#include "core/results/breakdown.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

constexpr std::size_t plannedNamesShown = 4;

void printMix(Console& out, const Plan& plan, std::span<const SchemeShare> shares)
{
    double elements = 0;
    for (const SchemeShare& share : shares)
        elements += share.elements;
    std::vector<Line> rows;
    for (const SchemeShare& share : shares) {
        rows.push_back({{share.scheme, Style::Accent},
                        countText(share.names.size()),
                        decimalText(share.bitsPerWeight(), 2),
                        bytesText(share.bytes),
                        shareText(share.elements, elements),
                        shareText(share.error, plan.error)});
    }
    std::vector<Column> columns{{"Scheme"}};
    for (const char* title : {"Tensors", "Bits", "Size", "Weights", "Error"})
        columns.push_back({title, Align::Right});
    printTable(out, columns, rows);
}

void printPlannedNames(Console& out, const SchemeShare& share)
{
    out.line({{share.scheme, Style::Accent}});
    const std::vector<FoldedName> names = foldNames(share.names);
    std::size_t unnamed = share.names.size();
    for (const FoldedName& name : std::span(names).first(std::min(names.size(), plannedNamesShown))) {
        out.line({"  " + name.text});
        unnamed -= name.count;
    }
    if (unnamed > 0)
        out.line({{"  and " + countText(unnamed, "more tensor"), Style::Dim}});
}

} // namespace

void printPlanSummary(Console& out, const Plan& plan, const std::string& rivalText, double seconds)
{
    out.line({{plan.checkpoint, Style::Bold},
              {fmt::format(" · {} · {}{} · {}", countText(plan.tensors.size(), "planned tensor"), plan.layout,
                           plan.target.empty() ? "" : " for " + plan.target, durationText(seconds)),
               Style::Dim}});
    out.line({{planVerdict(plan), Style::Bold}});
    out.line();

    const std::vector<SchemeShare> shares = schemeShares(plan);
    printMix(out, plan, shares);
    out.line();
    if (shares.size() > 1) {
        for (const SchemeShare& share : shares)
            printPlannedNames(out, share);
        out.line();
    }
    out.paragraph({}, rivalText);
    if (plan.measure != weightedMeasure)
        out.paragraph({}, planBasisText(plan), Style::Dim);
    printFindings(out, plan.findings, false);
}

} // namespace quantloupe::cli
