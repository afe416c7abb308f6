#include "ui/models/plot_table.h"

#include <QRegularExpression>

namespace quantloupe {
namespace {

QString csvField(const QVariant& cell)
{
    QString text = cell.toString();
    if (cell.typeId() != QMetaType::QString)
        return text;
    static const QRegularExpression formula(R"(^(\s*[=+\-@]|[\t\r]))");
    static const QRegularExpression special("[\",;\t\r\n]");
    if (text.contains(formula))
        text.prepend('\'');
    return text.contains(special) ? '"' + text.replace('"', "\"\"") + '"' : text;
}

} // namespace

QByteArray csvOf(const PlotTable& table)
{
    QByteArray csv;
    const auto addLine = [&csv](const auto& cells) {
        QStringList fields;
        for (const auto& cell : cells)
            fields << csvField(cell);
        csv += fields.join(',').toUtf8() + "\r\n";
    };
    addLine(table.columns);
    for (const QVariantList& row : table.rows)
        addLine(row);
    return csv;
}

} // namespace quantloupe
