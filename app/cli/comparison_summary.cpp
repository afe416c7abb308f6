#include "app/cli/comparison_summary.h"

#include "app/cli/findings_summary.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "core/compare/compare.h"
#include "core/results/breakdown.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

constexpr std::size_t worstTensorsShown = 5;

Style causeStyle(FindingCode cause)
{
    return isFault(cause) ? Style::Warning : Style::Plain;
}

void printCauses(Console& out, const Analysis& comparison)
{
    const std::vector<CauseTotal> totals = causeTotals(comparison);
    const SchemeResult all = comparison.totals().front();
    std::vector<Line> rows;
    rows.reserve(totals.size() + 1);
    for (const CauseTotal& total : totals) {
        rows.push_back({{total.layout, Style::Accent},
                        {spellingOf(total.cause), causeStyle(total.cause)},
                        countText(total.tensors),
                        decimalText(total.result.bitsPerWeight(), 2),
                        sqnrText(total.result.errors),
                        {decibelText(total.expectedSqnrDb()), Style::Dim}});
        if (all.errors.weightedNoise)
            rows.back().emplace_back(weightedErrorText(total.result.errors));
    }
    rows.push_back({{"all", Style::Bold},
                    "",
                    countText(comparison.tensors.size()),
                    decimalText(all.bitsPerWeight(), 2),
                    {sqnrText(all.errors), Style::Bold},
                    ""});
    std::vector<Column> columns{{"Copy's layout"}, {"Cause"}};
    for (const char* title : {"Tensors", "Bits/weight", "SQNR", "Expected"})
        columns.push_back({title, Align::Right});
    if (all.errors.weightedNoise) {
        rows.back().emplace_back(weightedErrorText(all.errors), Style::Bold);
        columns.push_back({"Weighted", Align::Right});
    }
    out.line();
    printTable(out, columns, rows);
}

void printWorstTensors(Console& out, const Analysis& comparison)
{
    std::vector<Line> rows;
    for (const TensorAnalysis* tensor : lowestSqnrPairs(comparison, worstTensorsShown)) {
        if (const auto& other = tensor->counterpart) {
            rows.push_back({tensor->name,
                            {spellingOf(other->cause), causeStyle(other->cause)},
                            sqnrText(tensor->results.front().errors),
                            {decibelText(other->expectedSqnrDb), Style::Dim}});
        }
    }
    if (rows.empty())
        return;
    out.line();
    printTable(out, {{"Lowest SQNR"}, {"Cause"}, {"SQNR", Align::Right}, {"Expected", Align::Right}}, rows);
}

} // namespace

void printComparisonSummary(Console& out, const Analysis& comparison, std::optional<double> seconds,
                            bool unfolded)
{
    out.line({{comparison.other, Style::Bold},
              " against ",
              {comparison.checkpoint, Style::Bold},
              {fmt::format(" · {} · {}", comparison.backend, seconds ? durationText(*seconds) : "saved"),
               Style::Dim}});
    out.line({fmt::format(
        "{} paired, {}{}", countText(comparison.tensors.size(), "tensor"),
        countText(comparison.totals().front().elements, "weight"),
        comparison.skipped.empty() ? "" : "; " + countText(comparison.skipped.size()) + " skipped")});
    if (!comparison.tensors.empty()) {
        printCauses(out, comparison);
        printWorstTensors(out, comparison);
    }
    printFindings(out, comparison.findings, unfolded);

    out.line();
    out.paragraph({}, comparisonVerdict(comparison), verdictStyle(comparison.findings));
}

} // namespace quantloupe::cli
