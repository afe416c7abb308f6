#include "app/cli/comparison_summary.h"

#include "app/cli/findings_summary.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/compare/compare.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace quantloupe::cli {
namespace {

constexpr std::size_t worstTensorsShown = 5;

/// Tensors of one cause and layout.
struct CauseTotal {
    std::uint64_t tensors = 0;
    SchemeResult result;
    double expectedSignal = 0;
    double expectedNoise = 0;

    void add(const TensorAnalysis& tensor, const Counterpart& other)
    {
        ++tensors;
        result.merge(tensor.results.front());
        if (other.expectedSqnrDb) {
            const double signal = tensor.results.front().errors.signal;
            expectedSignal += signal;
            expectedNoise += signal / std::pow(10, *other.expectedSqnrDb / 10);
        }
    }
};

Style causeStyle(std::string_view cause)
{
    return isAmong(cause, {"identical", "noise"}) ? Style::Plain : Style::Warning;
}

std::string expectedText(std::optional<double> db)
{
    return db ? fmt::format("{:.1f} dB", *db) : std::string(noNumber);
}

void printCauses(Console& out, const Analysis& comparison)
{
    std::map<std::pair<std::string_view, std::string_view>, CauseTotal> totals;
    const SchemeResult all = comparison.totals().front();
    for (const TensorAnalysis& tensor : comparison.tensors) {
        if (const auto& other = tensor.counterpart)
            totals[{other->layout, other->cause}].add(tensor, *other);
    }
    std::vector<Line> rows;
    rows.reserve(totals.size() + 1);
    for (const auto& [kind, total] : totals) {
        rows.push_back({{kind.first, Style::Accent},
                        {kind.second, causeStyle(kind.second)},
                        countText(total.tensors),
                        decimalText(total.result.bitsPerWeight(), 2),
                        sqnrText(total.result.errors),
                        {expectedText(decibels(total.expectedSignal, total.expectedNoise)), Style::Dim}});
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
    std::vector<std::pair<double, const TensorAnalysis*>> lossy;
    for (const TensorAnalysis& tensor : comparison.tensors) {
        if (const auto db = tensor.results.front().errors.sqnrDb())
            lossy.emplace_back(*db, &tensor);
    }
    std::ranges::sort(lossy);
    std::vector<Line> rows;
    for (const auto& [db, tensor] : std::span(lossy).first(std::min(lossy.size(), worstTensorsShown))) {
        if (const auto& other = tensor->counterpart) {
            rows.push_back({tensor->name,
                            {other->cause, causeStyle(other->cause)},
                            sqnrText(tensor->results.front().errors),
                            {expectedText(other->expectedSqnrDb), Style::Dim}});
        }
    }
    if (rows.empty())
        return;
    out.line();
    printTable(out, {{"Lowest SQNR"}, {"Cause"}, {"SQNR", Align::Right}, {"Expected", Align::Right}}, rows);
}

} // namespace

void printComparisonSummary(Console& out, const Analysis& comparison, double seconds, bool unfolded)
{
    out.line({{comparison.other, Style::Bold},
              " against ",
              {comparison.checkpoint, Style::Bold},
              {fmt::format(" · {} · {}", comparison.backend, durationText(seconds)), Style::Dim}});
    out.line({fmt::format(
        "{} paired, {}{}", countText(comparison.tensors.size(), "tensor"),
        countText(comparison.totals().front().elements, "weight"),
        comparison.skipped.empty() ? "" : "; " + countText(comparison.skipped.size()) + " skipped")});
    if (!comparison.tensors.empty()) {
        printCauses(out, comparison);
        printWorstTensors(out, comparison);
    }
    printFindings(out, comparison.findings, unfolded);

    Severity gravest = Severity::Note;
    for (const Finding& finding : comparison.findings)
        gravest = std::max(gravest, finding.severity);
    out.line();
    out.paragraph({}, comparisonVerdict(comparison),
                  gravest == Severity::Note ? Style::Good : severityStyle(gravest));
}

} // namespace quantloupe::cli
