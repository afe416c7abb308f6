#include "ui/pages/start_page.h"

#include "core/base/text.h"
#include "ui/models/roles.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/drop_zone.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QDir>
#include <QPushButton>
#include <QStandardItemModel>
#include <QTreeView>

namespace quantloupe {
namespace {

constexpr int checkpointNameRole = Qt::UserRole + 100;

DropZone* createOriginalZone(Session& session, const QList<QAction*>& ways)
{
    auto* zone = new DropZone("originalZone", ways);
    zone->setAcceptDrops(true);
    QObject::connect(zone, &DropZone::dropped, &session, [&session](const QString& path) {
        session.openOriginal(QFile::encodeName(path).toStdString());
    });
    const auto refresh = [zone, &session] {
        const QString name = QDir(QFile::decodeName(session.originalName().c_str())).dirName();
        if (session.originalName().empty())
            zone->setText("Original (optional)",
                          "Drop this first, to see the real error\nof a copy, and its cause.");
        else
            zone->setText("Original: " + zone->fontMetrics().elidedText(name, Qt::ElideMiddle, 170),
                          "Now open the copy to compare with it.");
    };
    QObject::connect(&session, &Session::comparisonChanged, zone, refresh);
    refresh();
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

StartPage::StartPage(Session& session, const StartActions& actions)
    : m_dropZone(new DropZone("dropZone", actions.checkpoint)), m_recent(new QStandardItemModel(0, 1, this)),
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

    m_dropZone->setText("Drop a checkpoint here",
                        "A file, a shard index or a model's folder.\nNothing is changed or uploaded.");
    m_dropZone->findChild<QPushButton*>()->setProperty("look", "primary");
    auto* demos = new QHBoxLayout;
    demos->setSpacing(8);
    demos->addWidget(plainLabel("No checkpoint at hand?", "muted"));
    for (QAction* demo : actions.demos)
        demos->addWidget(buttonFor(demo, this));
    demos->addStretch();
    auto* ways = new QGridLayout;
    ways->setSpacing(gutter);
    ways->addWidget(m_dropZone, 0, 0);
    ways->addWidget(createOriginalZone(session, actions.original), 0, 1);
    ways->addLayout(demos, 1, 0, 1, 2);
    ways->setColumnStretch(0, 1);
    ways->setColumnStretch(1, 1);

    auto* lists = new QHBoxLayout;
    lists->setSpacing(2 * gutter);
    lists->addWidget(createList(m_recent, "recent", "Recent"), 1);
    lists->addWidget(createList(m_cached, "cached", "In your Hugging Face cache"), 1);

    auto* card = new Card(32);
    card->setFixedWidth(780);
    card->body()->setSpacing(2 * gutter);
    card->body()->addLayout(welcome);
    card->body()->addLayout(ways);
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
    m_dropZone->setDropping(dropping);
}

} // namespace quantloupe
