#pragma once

#include <QStringList>
#include <QVariantList>

namespace quantloupe {

/// The numbers behind a plot. A cell is a number, a QString, or null where there is no value.
struct PlotTable {
    QStringList columns;
    QList<QVariantList> rows;
};

/// RFC 4180, in UTF-8. Numbers read back exactly. Text that a spreadsheet would run gets a leading '.
QByteArray csvOf(const PlotTable& table);

} // namespace quantloupe
