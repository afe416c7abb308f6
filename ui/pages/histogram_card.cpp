#include "ui/pages/histogram_card.h"

#include "core/base/text.h"
#include "ui/models/map_explorer.h"
#include "ui/models/map_wording.h"
#include "ui/models/quantized_wording.h"
#include "ui/models/scheme_table_model.h"
#include "ui/plots/distribution_plot.h"
#include "ui/plots/histogram_plot.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"
#include "ui/widgets/cell_delegate.h"

#include <QBoxLayout>
#include <QStackedWidget>
#include <QTabBar>
#include <QToolButton>
#include <QTreeView>

namespace quantloupe {
namespace {

enum HistogramTab : std::uint8_t { LossTab, DistributionTab };

QWidget* sideBySide(QWidget* left, QWidget* right)
{
    auto* both = new QWidget;
    auto* layout = new QHBoxLayout(both);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addWidget(left, 1);
    layout->addWidget(right, 1);
    return both;
}

QString brushedText(Brush::Axis axis)
{
    return QString("The marked range of ") +
           std::array{"errors", "values", "codes"}.at(static_cast<std::size_t>(axis));
}

DistributionScene sceneOfValues(const Distributions& found, bool stored)
{
    return {.histogram = found.values,
            .axisLabel = stored ? "decoded value" : "original value",
            .marks = {{0, "zero " + shareText(found.zeroValues, found.elements)}}};
}

DistributionScene sceneOfCodes(const Distributions& found, int bits)
{
    const CodeOrder& order = found.order;
    DistributionScene scene{.histogram = found.codes,
                            .axisLabel = order.values.empty() ? "code" : "code, by its value before scaling"};
    for (const std::uint8_t code : order.codes)
        scene.binNames << codeText(code, bits);
    const auto last = static_cast<int>(order.codes.size()) - 1;
    for (const int place : {0, last / 4, (last + 1) / 2, last - (last / 4), last})
        scene.ticks[place + 0.5] =
            order.values.empty() ? scene.binNames[place] : magnitudeText(order.values[place]);
    if (found.zeroPlace)
        scene.marks.append({*found.zeroPlace + 0.5, "zero"});
    if (found.saturated) {
        scene.marks.append({0.5, found.zeroPlace.value_or(last) < last / 3 ? "" : "saturated", true});
        scene.marks.append({last + 0.5, found.zeroPlace.value_or(0) > last * 2 / 3 ? "" : "saturated", true});
    }
    return scene;
}

} // namespace

HistogramCard::HistogramCard(Session& session, MapExplorer& view, QAction* copyCommand)
    : m_session(session), m_view(view), m_caption(new ElidedLabel("caption")), m_clear(new QToolButton),
      m_pages(new QStackedWidget), m_losses(new HistogramPlot),
      m_table(
          createTable(new SchemeTableModel(session, this), {"32.00", quantizedMark, "0.000888", "100.0%"})),
      m_values(new DistributionPlot("values")), m_codes(new DistributionPlot("codes"))
{
    m_table->setObjectName("losses");
    m_table->setAccessibleName("Loss by scheme");
    m_table->setFixedWidth(402);
    m_table->setFocusPolicy(Qt::NoFocus);
    connect(m_table, &QTreeView::clicked, this, [this](const QModelIndex& row) {
        if (m_view.scene().compared)
            showLosses(); // The maps stay the copy's.
        else
            m_session.setCurrentScheme(row.row());
    });
    m_pages->insertWidget(LossTab, sideBySide(m_losses, m_table));
    m_pages->insertWidget(DistributionTab, sideBySide(m_values, m_codes));
    connectBrush(m_losses, Brush::Axis::AbsError);
    connectBrush(m_values, Brush::Axis::Value);
    connectBrush(m_codes, Brush::Axis::CodePlace);
    for (QWidget* plot : std::initializer_list<QWidget*>{m_losses, m_values, m_codes})
        plot->addAction(copyCommand);

    auto* tabs = new QTabBar;
    tabs->setObjectName("histograms");
    tabs->setProperty("look", "switch");
    tabs->setAccessibleName("Which histograms to show");
    tabs->setUsesScrollButtons(false);
    tabs->setTabToolTip(tabs->addTab("Precision loss"),
                        "How many elements are off by how much, under each scheme. Further left is better.");
    tabs->setTabToolTip(tabs->addTab("Values and codes"),
                        "How the values are spread, and how well they use the codes. A saturated element has "
                        "the least or the greatest code.");
    connect(tabs, &QTabBar::currentChanged, this, [this](int tab) {
        m_pages->setCurrentIndex(tab);
        m_view.wantDistributions(tab == DistributionTab);
        showDistributions();
    });
    connect(&session, &Session::checkpointChanged, this,
            [this, tabs, meaning = tabs->tabToolTip(DistributionTab)] {
                const QString reason = m_session.mode().whyNot(WindowMode::Feature::ReadElements);
                if (!reason.isEmpty())
                    tabs->setCurrentIndex(LossTab);
                tabs->setTabEnabled(DistributionTab, reason.isEmpty());
                tabs->setTabToolTip(DistributionTab, reason.isEmpty() ? meaning : reason);
                setHidden(!m_session.mode().offers(WindowMode::Feature::ErrorHistogram));
            });
    m_caption->setObjectName("histogramCaption");
    m_clear->setObjectName("clearBrush");
    m_clear->setProperty("look", "tool");
    m_clear->setText("Clear");
    m_clear->setToolTip("Stop highlighting the range");
    connect(m_clear, &QToolButton::clicked, this, [this] { m_view.setBrush(std::nullopt); });

    auto* heading = new QHBoxLayout;
    heading->setSpacing(10);
    heading->addWidget(tabs);
    heading->addWidget(m_caption, 1);
    heading->addWidget(m_clear);
    body()->setSpacing(3);
    body()->setContentsMargins(gutter, 8, gutter, 6);
    body()->addLayout(heading);
    body()->addWidget(m_pages, 1);

    connect(&session, &Session::detailChanged, this, &HistogramCard::showLosses);
    connect(&view, &MapExplorer::distributionsChanged, this, &HistogramCard::showDistributions);
    connect(&view, &MapExplorer::sceneChanged, this, &HistogramCard::showCaption);
}

void HistogramCard::connectBrush(BrushablePlot* plot, Brush::Axis axis)
{
    connect(
        plot, &BrushablePlot::brushed, this, [this, axis](const std::optional<BrushablePlot::Span>& span) {
            const bool mapped = span && (axis != Brush::Axis::AbsError || m_view.offers(MapKind::Error));
            m_view.setBrush(mapped ? std::optional(Brush{axis, span->first, span->second}) : std::nullopt);
        });
    connect(&m_view, &MapExplorer::sceneChanged, plot, [this, plot, axis] {
        const std::optional<Brush>& brush = m_view.brush();
        plot->showBrush(brush && brush->axis == axis ? std::optional(std::pair(brush->low, brush->high))
                                                     : std::nullopt);
    });
}

void HistogramCard::showLosses()
{
    m_table->setCurrentIndex(m_table->model()->index(static_cast<int>(mappedResult(m_session)), 0));
    const TensorDetail* detail = m_session.detail();
    if (detail == nullptr)
        return;
    std::vector<Histogram> histograms;
    bool lossy = false;
    for (const SchemeResult& result : detail->analysis.results) {
        histograms.push_back(result.errors.histogram());
        lossy = lossy || result.errors.maxAbsError > 0;
    }
    m_losses->setHistograms(std::move(histograms), resultNames(m_session), mappedResult(m_session));
    const TensorInfo& info = detail->tensor->info();
    const QString scope = info.matrices() > 1 ? ", over all experts" : "";
    if (detail->mapsOnly && m_session.mode().showsRealError())
        m_lossCaption = "the copy's real errors" + scope;
    else if (detail->original && detail->analysis.results.size() > 1)
        m_lossCaption = "the copy's real errors, and the schemes' simulated on the original" + scope;
    else if (info.quantized && !detail->original)
        m_lossCaption = "if the decoded weights were quantized again" + scope;
    else if (lossy)
        m_lossCaption = "elements in each octave of error" + scope +
                        (detail->mapsOnly ? "" : "; drag to find them in the map");
    else
        m_lossCaption = "no error to draw";
    showCaption();
}

void HistogramCard::showDistributions()
{
    const Distributions* found = m_view.distributions();
    if (m_pages->currentIndex() == DistributionTab) {
        DistributionScene values =
            found != nullptr ? sceneOfValues(*found, !m_view.scene().hasOriginal()) : DistributionScene();
        DistributionScene codes = found != nullptr && m_view.scene().hasCodes
                                      ? sceneOfCodes(*found, m_view.codeBits())
                                      : DistributionScene();
        values.scheme = codes.scheme = mappedResult(m_session);
        m_codes->setVisible(m_view.scene().hasCodes);
        m_values->setScene(std::move(values));
        m_codes->setScene(std::move(codes));
    }
    showCaption();
}

void HistogramCard::showCaption()
{
    m_clear->setVisible(m_view.brush().has_value());
    const MapScene& scene = m_view.scene();
    const Distributions* found = m_view.distributions();
    if (m_view.brush() && scene.matches)
        m_caption->setText(brushedText(m_view.brush()->axis) + " holds " +
                           qt(countText(scene.matches->elements, "element")) +
                           (scene.zoomed() ? " in view" : ""));
    else if (m_view.brush())
        m_caption->setText("Looking for the elements in the marked range…");
    else if (m_pages->currentIndex() == LossTab)
        m_caption->setText(m_lossCaption);
    else if (found == nullptr)
        m_caption->setText("Counting…");
    else
        m_caption->setText(shareText(found->decodedToZero, found->elements) + " decode to zero" +
                           (found->saturated
                                ? ", " + shareText(*found->saturated, found->elements) + " saturate"
                                : QString()) +
                           "; drag to find a range in the map");
}

} // namespace quantloupe
