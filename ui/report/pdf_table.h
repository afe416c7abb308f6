#pragma once

#include "core/report/document.h"

namespace quantloupe {

class Sheet;

/// Its header is on every page. Columns that do not fit across go on in a table below, after the first again.
void drawTable(Sheet& sheet, const document::Table& table, std::size_t mostRows);

} // namespace quantloupe
