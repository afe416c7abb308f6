#pragma once

#include <QVariant>

#include <span>

namespace quantloupe {

struct ColumnHeader {
    const char* title;
    const char* meaning;
};

/// QAbstractItemModel::headerData() for a table whose first column is text, and whose others are figures.
inline QVariant columnHeaderData(std::span<const ColumnHeader> columns, int section,
                                 Qt::Orientation orientation, int role)
{
    if (orientation != Qt::Horizontal || section < 0 || section >= std::ssize(columns))
        return {};
    if (role == Qt::TextAlignmentRole)
        return (Qt::AlignVCenter | (section == 0 ? Qt::AlignLeft : Qt::AlignRight)).toInt();
    if (role == Qt::ToolTipRole)
        return columns[section].meaning;
    return role == Qt::DisplayRole ? columns[section].title : QVariant();
}

} // namespace quantloupe
