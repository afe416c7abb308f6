#include "app/cli/table.h"

#include <algorithm>

namespace quantloupe::cli {
namespace {

constexpr int columnGap = 2;
/// One very long name must not pad every other row to its length.
constexpr int widestFirstColumn = 120;

} // namespace

void printTable(Console& out, const std::vector<Column>& columns, const std::vector<Line>& rows)
{
    Line titles;
    std::vector<int> widths;
    int otherColumns = 0;
    for (std::size_t column = 0; column < columns.size(); ++column) {
        int width = titles.emplace_back(columns[column].title, Style::Dim).width();
        for (const Line& row : rows)
            width = std::max(width, row.at(column).width());
        widths.push_back(width);
        otherColumns += column == 0 ? 0 : columnGap + width;
    }
    if (const int room = out.width() - otherColumns; room >= titles.front().width())
        widths.front() = std::min({widths.front(), room, widestFirstColumn});

    const auto printRow = [&](const Line& row) {
        Line line;
        int padding = 0;
        for (std::size_t column = 0; column < columns.size(); ++column) {
            const Span& cell = row[column];
            const int spare = widths[column] - cell.width();
            if (spare < 0) {
                out.line({cell});
                padding = widths[column] + columnGap;
                continue;
            }
            if (cell.text().empty()) { // So no line ends in spaces.
                padding += spare + columnGap;
                continue;
            }
            const int before = columns[column].align == Align::Right ? spare : 0;
            line.emplace_back(spaces(padding + before));
            line.push_back(cell);
            padding = spare - before + columnGap;
        }
        out.line(line);
    };
    if (!columns.front().title.empty())
        printRow(titles);
    for (const Line& row : rows)
        printRow(row);
}

} // namespace quantloupe::cli
