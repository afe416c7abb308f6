#include "ui/pages/start_page.h"

#include "core/base/text.h"
#include "ui/models/roles.h"
#include "ui/models/wording.h"
#include "ui/style/theme.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/parts.h"

#include <QAction>
#include <QBoxLayout>
#include <QDir>
#include <QPushButton>
#include <QStandardItemModel>
#include <QStyle>
#include <QTreeView>

namespace quantloupe {
namespace {

constexpr int checkpointNameRole = Qt::UserRole + 100;

QFrame* createDropZone(const QList<QAction*>& ways)
{
    auto* buttons = new QHBoxLayout;
    buttons->setSpacing(8);
    buttons->addStretch();
    for (QAction* way : ways) {
        auto* button = new QPushButton(way->iconText());
        button->setObjectName(way->objectName());
        button->setProperty("look", way == ways.front() ? "primary" : "");
        if (way->toolTip() != way->iconText())
            button->setToolTip(way->toolTip());
        QObject::connect(button, &QPushButton::clicked, way, &QAction::trigger);
        buttons->addWidget(button);
    }
    buttons->addStretch();

    auto* zone = new QFrame;
    zone->setObjectName("dropZone");
    zone->setAccessibleName("Drop zone for a checkpoint");
    auto* layout = new QVBoxLayout(zone);
    layout->setContentsMargins(gutter, 3 * gutter, gutter, 3 * gutter);
    layout->addWidget(plainLabel("Drop a checkpoint here", "title"), 0, Qt::AlignCenter);
    layout->addWidget(
        plainLabel("A file, a shard index or a model's folder. Nothing is changed or uploaded.", "muted"), 0,
        Qt::AlignCenter);
    layout->addSpacing(gutter);
    layout->addLayout(buttons);
    return zone;
}

QList<QStandardItem*> checkpointRow(const QString& name, const QStringList& cells)
{
    QList<QStandardItem*> row;
    for (const QString& text : cells) {
        auto* cell = new QStandardItem(text);
        cell->setEditable(false);
        cell->setData(name, checkpointNameRole);
        cell->setData(!row.isEmpty(), MutedRole);
        cell->setData((Qt::AlignVCenter | (row.isEmpty() ? Qt::AlignLeft : Qt::AlignRight)).toInt(),
                      Qt::TextAlignmentRole);
        cell->setToolTip(plainTooltip(name));
        row << cell;
    }
    return row;
}

} // namespace

StartPage::StartPage(const QList<QAction*>& ways)
    : m_dropZone(createDropZone(ways)), m_recent(new QStandardItemModel(0, 1, this)),
      m_cached(new QStandardItemModel(0, 2, this))
{
    auto* icon = plainLabel({});
    icon->setPixmap(QIcon(":/icons/quantloupe.svg").pixmap({52, 52}, devicePixelRatioF()));
    auto* words = new QVBoxLayout;
    words->setSpacing(2);
    words->addWidget(plainLabel("See what quantization loses", "display"));
    words->addWidget(plainLabel("From the whole model down to a single weight.", "muted"));
    auto* welcome = new QHBoxLayout;
    welcome->setSpacing(gutter + 4);
    welcome->addWidget(icon);
    welcome->addLayout(words, 1);

    auto* lists = new QHBoxLayout;
    lists->setSpacing(2 * gutter);
    lists->addWidget(createList(m_recent, "recent", "Recent"), 1);
    lists->addWidget(createList(m_cached, "cached", "In your Hugging Face cache"), 1);

    auto* card = new Card(32);
    card->setFixedWidth(780);
    card->body()->setSpacing(2 * gutter);
    card->body()->addLayout(welcome);
    card->body()->addWidget(m_dropZone);
    card->body()->addLayout(lists);
    (new QVBoxLayout(this))->addWidget(card, 0, Qt::AlignCenter);
}

QWidget* StartPage::createList(QStandardItemModel* rows, const char* name, const QString& title)
{
    QTreeView* view = createTable(rows, rows->columnCount() > 1 ? QStringList{"1000 MiB"} : QStringList());
    view->setObjectName(name);
    view->setAccessibleName(title);
    view->setHeaderHidden(true);
    view->setTextElideMode(Qt::ElideMiddle);
    view->viewport()->setCursor(Qt::PointingHandCursor);
    const auto choose = [this](const QModelIndex& cell) {
        emit modelChosen(cell.data(checkpointNameRole).toString());
    };
    connect(view, &QTreeView::clicked, this, choose);
    connect(view, &QTreeView::activated, this, choose);

    auto* list = new QWidget(this);
    auto* layout = new QVBoxLayout(list);
    layout->setContentsMargins({});
    QLabel* heading = plainLabel(title, "heading");
    heading->setIndent(6);
    layout->addWidget(heading);
    layout->addWidget(view);
    layout->addStretch();
    const auto fit = [rows, view, list] {
        constexpr int mostRows = 6;
        view->setMaximumHeight(std::min(rows->rowCount(), mostRows) * std::max(0, view->sizeHintForRow(0)));
        list->setVisible(rows->rowCount() > 0);
    };
    connect(rows, &QAbstractItemModel::rowsInserted, list, fit);
    connect(rows, &QAbstractItemModel::rowsRemoved, list, fit);
    fit();
    return list;
}

void StartPage::showRecent(const QStringList& names)
{
    m_recent->setRowCount(0);
    const QString home = QDir::homePath() + '/';
    for (const QString& name : names)
        m_recent->appendRow(
            checkpointRow(name, {name.startsWith(home) ? "~/" + name.mid(home.size()) : name}));
}

void StartPage::showCachedModels(const std::vector<CachedModel>& models)
{
    m_cached->setRowCount(0);
    for (const CachedModel& model : models)
        m_cached->appendRow(checkpointRow(qt(model.name), {qt(model.name), qt(bytesText(model.bytes))}));
}

void StartPage::setDropping(bool dropping)
{
    m_dropZone->setProperty("dropping", dropping);
    style()->polish(m_dropZone);
    m_dropZone->update();
}

} // namespace quantloupe
