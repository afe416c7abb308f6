#include "app/cli/batch_table.h"

#include "app/cli/wording.h"
#include "core/base/text.h"
#include "core/report/written_text.h"
#include "core/results/check_result.h"
#include "core/results/verdict.h"

#include <algorithm>
#include <utility>

namespace quantloupe::cli {

void BatchTable::add(const Analysis& analysis)
{
    const bool namesSchemes = analysis.other.empty();
    m_columns.assign(namesSchemes ? 1 : 0, {"Scheme"});
    for (const std::string& title :
         std::vector<std::string>{"Bits", writtenSizeTitle(analysis), "SQNR", "Worst"})
        m_columns.push_back({title, Align::Right});
    for (std::size_t scheme = 0; scheme < analysis.schemes.size() && !analysis.tensors.empty(); ++scheme) {
        const SchemeVerdict verdict = judgeScheme(analysis, scheme);
        Line& row = m_figures.emplace_back();
        if (namesSchemes)
            row.emplace_back(analysis.schemes[scheme], Style::Accent);
        row.emplace_back(decimalText(verdict.total.bitsPerWeight(), 2));
        row.emplace_back(writtenSizeText(analysis, scheme));
        row.emplace_back(sqnrText(verdict.total.errors), Style::Bold);
        row.emplace_back(decimalText(verdict.worstDb, 1),
                         verdict.standouts.empty() ? Style::Plain : Style::Warning);
        if (verdict.total.errors.weightedNoise) {
            row.emplace_back(weightedErrorText(verdict.total.errors), Style::Bold);
            m_isWeighted = true;
        }
    }
    if (m_isWeighted)
        m_columns.push_back({"Weighted", Align::Right});
}

void BatchTable::add(const CheckResult& result)
{
    m_columns = {{"Tensors", Align::Right}, {"Errors", Align::Right}, {"Warnings", Align::Right}};
    const auto countOf = [&](Severity severity, Style style) {
        const auto count = std::ranges::count(result.findings, severity, &Finding::severity);
        return Span(countText(count), count > 0 ? style : Style::Plain);
    };
    m_figures.push_back({countText(result.tensors), countOf(Severity::Error, Style::Bad),
                         countOf(Severity::Warning, Style::Warning)});
}

void BatchTable::name(const std::string& checkpoint, const Span& outcome)
{
    m_entries.push_back({checkpoint, outcome, std::exchange(m_figures, {})});
}

void BatchTable::print(Console& out) const
{
    std::vector<Column> columns{{"Checkpoint"}, {"Result"}};
    columns.insert(columns.end(), m_columns.begin(), m_columns.end());
    const std::vector<Line> noFigures(1);
    std::vector<Line> rows;
    for (const Entry& entry : m_entries) {
        Line start{{entry.checkpoint, Style::Bold}, entry.outcome};
        for (const Line& figures : entry.figures.empty() ? noFigures : entry.figures) {
            Line& row = rows.emplace_back(std::exchange(start, Line(2, "")));
            row.insert(row.end(), figures.begin(), figures.end());
            row.resize(columns.size(), noNumber);
        }
    }
    printTable(out, columns, rows);
}

} // namespace quantloupe::cli
