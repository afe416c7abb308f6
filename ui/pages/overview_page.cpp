#include "ui/pages/overview_page.h"

#include "ui/models/command_line.h"
#include "ui/models/quantized_wording.h"
#include "ui/plots/layer_map_plot.h"
#include "ui/plots/plot_export.h"
#include "ui/plots/tradeoff_plot.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/copy_command.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>
#include <QRegularExpression>
#include <QShortcut>
#include <QToolTip>

namespace quantloupe {
namespace {

/// Of a fixed height, so that the plot above does not move as the words change.
QLabel* createFootnote(const QString& text)
{
    QLabel* note = paragraph(text, "caption");
    note->setAlignment(Qt::AlignTop);
    note->setFixedHeight(3 * note->fontMetrics().lineSpacing());
    return note;
}

} // namespace

OverviewPage::OverviewPage(Session& session)
    : m_session(session), m_model(session), m_map(new LayerMapPlot), m_tradeoff(new TradeoffPlot),
      m_title(new ElidedLabel("heading")), m_summary(createFootnote({})), m_back(new QPushButton("‹ Back"))
{
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addWidget(createMapCard(), 13);
    layout->addWidget(createTradeoffCard(), 7);

    makeExportable(m_map, "overview", [this] { return m_model.mapTable(); });
    makeExportable(m_tradeoff, "schemes", [this] { return m_model.spreadTable(); });
    QAction* copyCommand = addCopyCommandAction(this, [this] { return sessionCommandLine(m_session); });
    m_map->addAction(copyCommand);
    m_tradeoff->addAction(copyCommand);

    // Changes come in bursts, and are drawn once.
    m_redraw.setSingleShot(true);
    connect(&m_redraw, &QTimer::timeout, this, &OverviewPage::redraw);
    connect(&m_model, &OverviewModel::changed, this, [this] {
        if (isVisible())
            m_redraw.start();
    });
}

QWidget* OverviewPage::createMapCard()
{
    auto* metrics = new QComboBox;
    metrics->setObjectName("overviewMetric");
    metrics->setAccessibleName("Colour the map by");
    for (const OverviewMetric& metric : overviewMetrics()) {
        metrics->addItem(metric.title);
        metrics->setItemData(metrics->count() - 1, metric.explanation, Qt::ToolTipRole);
    }
    metrics->setToolTip(overviewMetrics().front().explanation);
    connect(metrics, &QComboBox::currentIndexChanged, this, [this, metrics](int metric) {
        metrics->setToolTip(overviewMetrics()[metric].explanation);
        m_model.setMetric(metric);
    });

    m_title->setObjectName("overviewTitle");
    m_summary->setObjectName("overviewSummary");
    m_back->setObjectName("overviewBack");
    m_back->setToolTip("Back to the whole model (Backspace)");
    m_back->hide();
    connect(m_back, &QPushButton::clicked, &m_model, &OverviewModel::closeExperts);
    new QShortcut(Qt::Key_Backspace, this, &m_model, &OverviewModel::closeExperts,
                  Qt::WidgetWithChildrenShortcut);
    connect(m_map, &LayerMapPlot::activated, this, &OverviewPage::openCell);
    connect(m_map, &LayerMapPlot::pointedAway, this, &QToolTip::hideText);
    connect(m_map, &LayerMapPlot::pointedAt, this, [this](std::size_t cell, QPoint place) {
        const QString details = m_model.describe(cell);
        QToolTip::showText(place, details.isEmpty() ? details : plainTooltip(details), m_map);
    });

    auto* header = new QHBoxLayout;
    header->addWidget(m_back);
    header->addWidget(m_title, 1);
    header->addWidget(metrics);
    auto* card = new Card;
    card->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    card->setMinimumWidth(m_map->minimumWidth() + (3 * gutter));
    card->body()->addLayout(header);
    card->body()->addWidget(m_map, 1);
    card->body()->addWidget(m_summary);
    return card;
}

QWidget* OverviewPage::createTradeoffCard()
{
    connect(m_tradeoff, &TradeoffPlot::schemeChosen, this, [this](std::size_t scheme) {
        if (!m_session.mode().showsRealError())
            m_session.setCurrentScheme(scheme);
    });
    QLabel* title = plainLabel("Size against loss", "heading");
    title->setMinimumHeight(m_back->sizeHint().height());
    auto* card = new Card;
    card->body()->addWidget(title);
    card->body()->addWidget(m_tradeoff, 1);
    card->body()->addWidget(
        createFootnote("Dot: the median tensor. Line: worst to best. Band: the middle half."));
    return card;
}

void OverviewPage::openCell(std::size_t cell)
{
    const auto tensor = m_model.tensorOf(cell);
    if (!tensor || m_model.openExperts(cell))
        return;
    m_session.selector().selectTensor(*tensor);
    emit tensorOpened();
}

void OverviewPage::redraw()
{
    m_map->setMap(m_model.map());
    const bool comparing = m_session.mode().showsRealError();
    const std::vector<SchemeSpread> spreads = m_model.spreads();
    m_tradeoff->setSpreads(spreads, comparing ? spreads.size() : m_session.currentScheme());
    const OverviewMap& map = m_map->map();
    QString title = map.grid->kind == TensorGrid::Kind::Roles ? "Layers" : "Tensors";
    if (map.grid->kind == TensorGrid::Kind::Experts)
        title = m_model.expertRole().replace(QRegularExpression("^expert "), "Experts' ");
    const QString under =
        quantizedCheckpointText(m_session).isEmpty() ? " under " : " quantized again under ";
    if (map.metric->ofScheme)
        title += comparing ? " against the original"
                           : under + qt(m_session.schemes().at(m_session.currentScheme()).text);
    m_title->setText(title);
    m_back->setVisible(map.grid->kind == TensorGrid::Kind::Experts);
    m_summary->setText(map.summary);
}

void OverviewPage::showEvent(QShowEvent* event)
{
    redraw();
    QWidget::showEvent(event);
}

} // namespace quantloupe
