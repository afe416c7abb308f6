#pragma once

#include <QStyledItemDelegate>

class QTreeView;

namespace quantloupe {

/// Paints plain text with what CellRole adds: a bar, a scheme's colour, a mark, emphasis.
class CellDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;
};

/// A view whose first column takes the room that the others leave. Each of those is as wide as its sample:
/// measuring real cells would make columns jump as results arrive.
QTreeView* createTable(QAbstractItemModel* model, const QStringList& samples);
void fitColumn(QTreeView& table, int column, const QString& sample);

} // namespace quantloupe
