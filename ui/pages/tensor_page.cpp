#include "ui/pages/tensor_page.h"

#include "core/base/text.h"
#include "core/engine/analyze.h"
#include "ui/models/scheme_table_model.h"
#include "ui/models/wording.h"
#include "ui/plots/heatmap_plot.h"
#include "ui/plots/histogram_plot.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QSpinBox>
#include <QSplitter>
#include <QStackedWidget>
#include <QTreeView>

namespace quantloupe {
namespace {

constexpr int patienceMs = 250;
enum TensorContent : std::uint8_t { Plots, Notice };

QString factsText(const TensorInfo& info, const TensorDetail* detail)
{
    QStringList facts{dimensionsText(info.shape), qt(info.dtype)};
    if (info.quantized)
        facts << qt(info.layout);
    facts << qt(bytesText(info.storedBytes));
    if (info.inputsFirst)
        facts << "shown transposed";
    if (detail != nullptr) {
        const ValueStats& values = detail->analysis.values;
        if (values.nonfinite > 0)
            facts << qt(countText(values.nonfinite)) + " NaN or infinite";
        if (const auto rms = values.rms())
            facts << "from " + magnitudeText(values.min) + " to " + magnitudeText(values.max)
                  << "RMS " + magnitudeText(*rms);
    }
    return facts.join("  ·  ");
}

QString tilingText(const TileMap& map, bool flattened)
{
    if (flattened)
        return "tiles run on from row to row";
    return qt(countText(map.tiles().area(), "tile")) + " of " +
           dimensionsText({map.tile().rows, map.tile().cols});
}

QString cellText(const Rect& elements, const MapCell& cell)
{
    QString text = placeText(elements) + ": ";
    if (!cell.hasValue())
        return text + (cell.nonfinite ? "NaN or infinite" : "all zero");
    text += cell.least == cell.most
                ? "scale " + QString::number(cell.most, 'g', 6)
                : "scales " + magnitudeText(cell.least) + " to " + magnitudeText(cell.most);
    return cell.nonfinite ? text + ", with NaN or infinity" : text;
}

} // namespace

TensorPage::TensorPage(Session& session)
    : m_session(session), m_name(new ElidedLabel("title", Qt::ElideMiddle)),
      m_facts(new ElidedLabel("muted")), m_content(new QStackedWidget), m_notice(paragraph({}, "muted"))
{
    m_name->setObjectName("tensorName");
    m_notice->setObjectName("notice");
    m_notice->setAlignment(Qt::AlignCenter);

    auto* plots = new QSplitter(Qt::Vertical);
    plots->setHandleWidth(gutter);
    plots->setChildrenCollapsible(false);
    plots->addWidget(createMapCard());
    plots->addWidget(createLossCard());
    plots->setSizes({3000, 2000});
    auto* noticeCard = new Card;
    noticeCard->body()->addWidget(m_notice);
    m_content->insertWidget(Plots, plots);
    m_content->insertWidget(Notice, noticeCard);
    m_content->setCurrentIndex(Notice);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addWidget(m_name);
    layout->addWidget(m_facts);
    layout->addSpacing(8);
    layout->addWidget(m_content, 1);

    m_patience.setSingleShot(true);
    m_patience.setInterval(patienceMs);
    connect(&m_patience, &QTimer::timeout, this, [this] { showNotice("Reading this tensor…"); });
    connect(&session, &Session::detailChanged, this, &TensorPage::refresh);
}

QWidget* TensorPage::createMapCard()
{
    m_mapTitle = plainLabel({}, "heading");
    m_mapTitle->setObjectName("mapTitle");
    m_mapCaption = new ElidedLabel("caption");
    m_readout = new ElidedLabel("caption");
    m_readout->setObjectName("readout");
    m_heatmap = new HeatmapPlot;
    m_expert = new QSpinBox;
    m_expert->setPrefix("Expert ");
    m_expert->setAccessibleName("Expert");
    m_expert->setKeyboardTracking(false);
    connect(m_expert, &QSpinBox::valueChanged, &m_session, &Session::selectMatrix);
    connect(m_heatmap, &HeatmapPlot::left, this, &TensorPage::showMapSummary);
    connect(m_heatmap, &HeatmapPlot::hovered, this, [this](const Rect& elements, const MapCell& cell) {
        m_readout->setText(cellText(elements, cell));
    });

    auto* heading = new QHBoxLayout;
    heading->setSpacing(10);
    heading->addWidget(m_mapTitle);
    heading->addWidget(m_mapCaption, 1);
    heading->addWidget(m_expert);
    auto* card = new Card;
    card->body()->addLayout(heading);
    card->body()->addWidget(m_heatmap, 1);
    card->body()->addWidget(m_readout);
    return card;
}

QWidget* TensorPage::createLossCard()
{
    m_histogram = new HistogramPlot;
    m_lossCaption = new ElidedLabel("caption");
    m_table = createTable(new SchemeTableModel(m_session, this), {"8.00", "100.0 dB", "0.000888", "100.0%"});
    m_table->setObjectName("losses");
    m_table->setAccessibleName("Loss by scheme");
    m_table->setFixedWidth(400);
    m_table->setFocusPolicy(Qt::NoFocus);
    connect(m_table, &QTreeView::clicked, this,
            [this](const QModelIndex& row) { m_session.setCurrentScheme(row.row()); });

    auto* heading = new QHBoxLayout;
    heading->setSpacing(10);
    heading->addWidget(plainLabel("Precision loss", "heading"));
    heading->addWidget(m_lossCaption, 1);
    auto* sides = new QHBoxLayout;
    sides->setSpacing(gutter);
    sides->addWidget(m_histogram, 1);
    sides->addWidget(m_table);
    auto* card = new Card;
    card->body()->addLayout(heading);
    card->body()->addLayout(sides, 1);
    return card;
}

void TensorPage::refresh()
{
    const auto selected = m_session.selectedTensor();
    if (!selected) {
        m_name->clear();
        m_facts->clear();
        showNotice("This checkpoint has no matrix that a scheme applies to.");
        return;
    }
    const TensorInfo& info = m_session.checkpoint()->tensors[*selected]->info();
    const TensorDetail* detail = m_session.detail();
    m_name->setText(qt(info.name));
    m_facts->setText(factsText(info, detail));
    m_table->setCurrentIndex(m_table->model()->index(static_cast<int>(m_session.currentScheme()), 0));
    if (detail == nullptr) {
        if (const auto reason = skipReason(info))
            showNotice("Skipped: " + qt(*reason) + '.');
        else if (!m_session.computingDetail())
            showNotice("Stopped before this tensor was read.");
        else if (!m_patience.isActive())
            m_patience.start();
        return;
    }

    m_patience.stop();
    m_content->setCurrentIndex(Plots);
    const QSignalBlocker quiet(m_expert);
    m_expert->setVisible(info.matrices() > 1);
    m_expert->setMaximum(static_cast<int>(std::min<std::int64_t>(info.matrices() - 1, INT_MAX)));
    m_expert->setValue(static_cast<int>(m_session.selectedMatrix()));

    const Scheme& scheme = m_session.schemes()[m_session.currentScheme()];
    m_mapTitle->setText(detail->storedScales ? "Stored scales" : "Scales under " + qt(scheme.text));
    m_mapCaption->setText(tilingText(*detail->scales, scheme.flattened && !detail->storedScales));
    m_heatmap->setMap(detail->scales);
    showMapSummary();

    std::vector<Histogram> histograms;
    histograms.reserve(detail->analysis.results.size());
    for (const SchemeResult& result : detail->analysis.results)
        histograms.push_back(result.errors.histogram());
    m_histogram->setHistograms(std::move(histograms), m_session.currentScheme());
    const bool lossy = std::ranges::any_of(
        detail->analysis.results, [](const SchemeResult& result) { return result.errors.maxAbsError > 0; });
    m_lossCaption->setText(QString(lossy ? "elements in each octave of error" : "no error to draw") +
                           (info.matrices() > 1 ? ", over all experts" : "") +
                           (info.quantized ? ", if the decoded weights were quantized again" : ""));
}

void TensorPage::showNotice(const QString& text)
{
    m_patience.stop();
    m_notice->setText(text);
    m_content->setCurrentIndex(Notice);
}

void TensorPage::showMapSummary()
{
    const TileMap* map = m_heatmap->map();
    if (map == nullptr)
        return;
    const MapCell& all = map->overall();
    QStringList sentences;
    if (all.nonfinite)
        sentences << "Pink marks NaN or infinity.";
    if (all.least == all.most)
        sentences << (map->tiles().area() == 1 ? "The scale is " : "Every scale is ") +
                         magnitudeText(all.most) + '.';
    else if (const auto peak = map->peak())
        sentences << "The largest scale is " + magnitudeText(all.most) + ", at " + placeText(*peak) + '.';
    else if (!all.nonfinite)
        sentences << "Every value is zero.";
    if (std::max(map->tiles().rows, map->tiles().cols) > m_heatmap->minimumHeight())
        sentences << "Each pixel shows the largest scale under it.";
    m_readout->setText(sentences.join(' '));
}

} // namespace quantloupe
