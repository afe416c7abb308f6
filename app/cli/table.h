#pragma once

#include "app/cli/console.h"

namespace quantloupe::cli {

enum class Align : std::uint8_t { Left, Right };

struct Column {
    std::string title;
    Align align = Align::Left;
};

/// Prints rows, each with a cell for every column, under the columns' titles if they have any. Names are
/// never cut short: on a narrow terminal, a first cell that does not fit gets a line of its own.
void printTable(Console& out, const std::vector<Column>& columns, const std::vector<Line>& rows);

} // namespace quantloupe::cli
