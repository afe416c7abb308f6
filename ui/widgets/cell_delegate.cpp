#include "ui/widgets/cell_delegate.h"

#include "core/results/finding.h"
#include "ui/models/roles.h"
#include "ui/style/theme.h"

#include <QHeaderView>
#include <QPainter>
#include <QTreeView>

namespace quantloupe {
namespace {

constexpr int cellPadding = 6;

class Table : public QTreeView {
public:
    /// QTreeView works out the place of every changed cell, which takes a second for 100,000 rows.
    void dataChanged(const QModelIndex& first, const QModelIndex& last, const QList<int>& roles) override
    {
        if (first == last)
            QTreeView::dataChanged(first, last, roles);
        else
            viewport()->update();
    }
};

/// They differ in shape too, for those who cannot tell the colours apart.
void paintSeverityMark(QPainter& painter, QPointF centre, Severity severity)
{
    painter.save();
    painter.translate(centre);
    if (severity == Severity::Error) {
        painter.setBrush(theme().danger);
        painter.drawEllipse(QPointF(), 4.5, 4.5);
    } else if (severity == Severity::Warning) {
        painter.setBrush(theme().warning);
        painter.drawPolygon(QPolygonF({{0, -5}, {5.5, 4.5}, {-5.5, 4.5}}));
    } else {
        painter.setPen({theme().muted, 1.5});
        painter.setBrush(Qt::NoBrush);
        painter.drawEllipse(QPointF(), 3.5, 3.5);
    }
    painter.restore();
}

/// Draws the tag at the right end of `room`, and returns its width.
int paintTag(QPainter& painter, const QRect& room, const QString& tag, QFont font)
{
    constexpr int tagPadding = 6;
    constexpr int tagHeight = 17;
    font.setPixelSize(11);
    const int width = QFontMetrics(font).horizontalAdvance(tag) + (2 * tagPadding);
    const QRect box(room.right() + 1 - width, room.center().y() + 1 - (tagHeight / 2), width, tagHeight);
    painter.setBrush(withAlpha(theme().muted, 0.16F));
    painter.drawRoundedRect(box, 4, 4);
    painter.setPen(theme().text);
    painter.setFont(font);
    painter.drawText(box, Qt::AlignCenter, tag);
    return width;
}

} // namespace

void CellDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option,
                         const QModelIndex& index) const
{
    painter->save();
    if (option.state.testFlag(QStyle::State_Selected))
        painter->fillRect(option.rect, theme().selection);

    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(Qt::NoPen);
    const bool alert = index.data(AlertRole).toBool();
    QRect room = option.rect.adjusted(cellPadding, 0, -cellPadding, 0);
    if (const QVariant length = index.data(BarRole); length.isValid()) {
        QRectF bar(room.left(), room.bottom() - 3, room.width(), 3);
        painter->setBrush(withAlpha(theme().muted, 0.16F));
        painter->drawRoundedRect(bar, 1.5, 1.5);
        bar.setWidth(bar.width() * length.toDouble());
        painter->setBrush(alert ? theme().warning : withAlpha(theme().accent, 0.7F));
        painter->drawRoundedRect(bar, 1.5, 1.5);
    }
    if (const QVariant scheme = index.data(SchemeRole); scheme.isValid()) {
        painter->setBrush(theme().scheme(scheme.toUInt()));
        painter->drawEllipse(QPointF(room.left() + 4, room.center().y() + 1), 4, 4);
        room.setLeft(room.left() + 14);
    }
    if (const QVariant severity = index.data(SeverityRole); severity.isValid()) {
        paintSeverityMark(*painter, QPointF(room.left() + 5, room.center().y() + 1),
                          static_cast<Severity>(severity.toInt()));
        room.setLeft(room.left() + 16);
    }
    if (const QString tag = index.data(TagRole).toString(); !tag.isEmpty())
        room.setRight(room.right() - paintTag(*painter, room, tag, option.font) - cellPadding);

    const QColor calm = index.data(MutedRole).toBool() ? theme().muted : theme().text;
    painter->setPen(alert ? theme().warning : calm);
    QFont font = option.font;
    if (index.data(StrongRole).toBool())
        font.setWeight(QFont::DemiBold);
    painter->setFont(font);
    painter->drawText(
        room, index.data(Qt::TextAlignmentRole).toInt() | Qt::TextSingleLine,
        QFontMetrics(font).elidedText(index.data().toString(), option.textElideMode, room.width()));
    painter->restore();
}

QSize CellDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    return {option.fontMetrics.horizontalAdvance(index.data().toString()) + (2 * cellPadding),
            option.fontMetrics.height() + 12};
}

QTreeView* createTable(QAbstractItemModel* model, const QStringList& samples)
{
    auto* view = new Table;
    view->setModel(model);
    view->setItemDelegate(new CellDelegate(view));
    view->setUniformRowHeights(true);
    view->setRootIsDecorated(false);
    view->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    QHeaderView* header = view->header();
    header->setStretchLastSection(false);
    header->setSectionsMovable(false);
    header->setSectionResizeMode(0, QHeaderView::Stretch);
    for (int sample = 0; sample < samples.size(); ++sample)
        fitColumn(*view, sample + 1, samples[sample]);
    return view;
}

void fitColumn(QTreeView& table, int column, const QString& sample)
{
    table.header()->resizeSection(column, table.fontMetrics().horizontalAdvance(sample) + (3 * cellPadding));
}

} // namespace quantloupe
