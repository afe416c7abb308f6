#pragma once

#include <QStringList>
#include <QVariantList>

#include <functional>

class QWidget;

namespace quantloupe {

/// The numbers behind a plot. A cell is a number, a QString, or null where there is no value.
struct PlotTable {
    QStringList columns;
    QList<QVariantList> rows;
};

/// RFC 4180, in UTF-8. Numbers read back exactly. Text that a spreadsheet would run gets a leading '.
QByteArray csvOf(const PlotTable& table);

/// Saves `bytes` where the user says, or tells why it cannot.
void askWhereToSave(QWidget* owner, const QString& name, const QString& suffix,
                    const std::function<QByteArray()>& bytes);

/// Lets `plot` be copied and saved as PNG, PDF and CSV, from its context menu, which also lists any action
/// added to it later, and by keys while it has the focus. `name` is suggested for files.
void makeExportable(QWidget* plot, const QString& name, const std::function<PlotTable()>& table);

} // namespace quantloupe
