#include "ui/pages/map_card.h"

#include "core/base/text.h"
#include "ui/models/map_explorer.h"
#include "ui/models/map_wording.h"
#include "ui/plots/heatmap_plot.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"

#include <QAction>
#include <QApplication>
#include <QBoxLayout>
#include <QSpinBox>
#include <QTabBar>
#include <QToolButton>

namespace quantloupe {
namespace {

constexpr int hatchDelayMs = 120;

QString mapCaptionText(const MapScene& scene, bool writesElements)
{
    if (scene.window.area() == 0 || (scene.mapsOnly && !scene.overview))
        return {};
    if (scene.mapsOnly) {
        return qt(countText(scene.overview->cells().area(), "cell")) + " of " +
               dimensionsText({scene.tile.rows, scene.tile.cols}) + ", each the worst of its tiles" +
               (scene.zoomed() ? "  ·  " + placeText(scene.window) : QString());
    }
    if (writesElements && !quantityOf(scene.kind))
        return QString(scene.writtenQuantity() == Quantity::Decoded ? "decoded" : "original") +
               " values, on the colours of their tiles";
    const Extent tiles = scene.matrix.inTiles(scene.tile);
    QString text = scene.tile.area() == 1 && tiles.area() > 1
                       ? "each element is shown as its own tile"
                       : qt(countText(tiles.area(), "tile")) + " of " +
                             dimensionsText({scene.tile.rows, scene.tile.cols});
    if (scene.zoomed())
        text += "  ·  " + placeText(scene.window);
    return text;
}

QString mapTitleText(const MapScene& scene, const Scheme& scheme)
{
    if (scene.mapsOnly && !scene.overview)
        return "No map of this matrix was saved";
    const QString name = wordsOf(scene.kind).name;
    if (scene.kind == MapKind::Original)
        return "Original values";
    if (!scene.stored)
        return name + " under " + qt(scheme.text);
    if (scene.kind == MapKind::Scales)
        return "Stored scales";
    if (scene.kind == MapKind::Decoded)
        return scene.hasCodes ? "Decoded from the stored codes" : "The copy's values";
    return name + " against the original";
}

QToolButton* toolButtonFor(QAction* action)
{
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setObjectName(action->objectName());
    button->setProperty("look", "tool");
    return button;
}

} // namespace

MapCard::MapCard(Session& session, MapExplorer& view, QAction* copyCommand)
    : m_session(session), m_view(view), m_kinds(new QTabBar), m_expert(new QSpinBox),
      m_title(plainLabel({}, "heading")), m_caption(new ElidedLabel("caption")), m_heatmap(new HeatmapPlot),
      m_readout(new ElidedLabel("caption")), m_element(new ElidedLabel("caption"))
{
    m_title->setObjectName("mapTitle");
    m_readout->setObjectName("readout");
    m_element->setObjectName("element");
    QFont unshaped;
    unshaped.setStyleStrategy(QFont::PreferNoShaping); // Some fonts turn the x of 0x7F into a times sign.
    m_element->setFont(unshaped);
    QSizePolicy keepsRoom = m_heatmap->sizePolicy();
    keepsRoom.setRetainSizeWhenHidden(true);
    m_heatmap->setSizePolicy(keepsRoom);
    createActions();
    connectHeatmap();
    m_heatmap->addAction(copyCommand);

    auto* title = new QHBoxLayout;
    title->setSpacing(10);
    title->addWidget(m_title);
    title->addWidget(m_caption, 1);
    title->addWidget(toolButtonFor(findChild<QAction*>("worstExpert")));
    title->addWidget(m_expert);
    body()->setSpacing(3);
    body()->setContentsMargins(gutter, 8, gutter, 8);
    body()->addLayout(createHeading());
    body()->addLayout(title);
    body()->addWidget(m_heatmap, 1);
    body()->addWidget(m_readout);
    body()->addWidget(m_element);

    m_hatchDelay.setSingleShot(true);
    m_hatchDelay.setInterval(hatchDelayMs);
    connect(&m_hatchDelay, &QTimer::timeout, this, &MapCard::draw);
    connect(&view, &MapExplorer::sceneChanged, this, &MapCard::follow);
    connect(&view, &MapExplorer::hoveredChanged, this, &MapCard::showReadout);
    connect(&session, &Session::statusChanged, this, &MapCard::showReadout);
}

QLayout* MapCard::createHeading()
{
    m_kinds->setObjectName("mapKinds");
    m_kinds->setProperty("look", "switch");
    m_kinds->setAccessibleName("What the heatmap shows");
    m_kinds->setUsesScrollButtons(false);
    for (std::size_t kind = 0; kind < mapKindCount; ++kind)
        m_kinds->addTab(wordsOf(static_cast<MapKind>(kind)).name);
    connect(m_kinds, &QTabBar::currentChanged, this,
            [this](int tab) { m_view.setKind(static_cast<MapKind>(tab)); });
    m_expert->setPrefix("Expert ");
    m_expert->setAccessibleName("Expert");
    m_expert->setKeyboardTracking(false);
    connect(m_expert, &QSpinBox::valueChanged, this,
            [this](int matrix) { m_session.selector().selectMatrix(matrix); });

    auto* heading = new QHBoxLayout;
    heading->setSpacing(4);
    heading->addWidget(m_kinds);
    heading->addStretch();
    for (const char* name : {"worstTile", "fitMap", "lockColours"})
        heading->addWidget(toolButtonFor(findChild<QAction*>(name)));
    return heading;
}

void MapCard::createActions()
{
    const auto add = [this](const char* name, const QString& text, const QKeySequence& key,
                            const QString& meaning, const auto& act) {
        QAction* action = addAction(text, key, this, act);
        action->setObjectName(name);
        action->setToolTip(meaning + " (" + key.toString(QKeySequence::NativeText) + ')');
        return action;
    };
    QAction* flip = add("flipMap", "Flip original and decoded", Qt::Key_Space,
                        "Show what quantization changes", [this] { m_view.flip(); });
    add("worstTile", "Worst tile", Qt::Key_W, "Zoom to the worst element of the worst tile", [this] {
        m_view.setCloseExtent(m_heatmap->numberedExtent());
        m_view.goToWorst();
    });
    add("worstExpert", "Worst expert", Qt::Key_E,
        "Show the expert that holds the largest magnitude, or error", [this] { m_view.goToWorstMatrix(); });
    add("fitMap", "Fit", Qt::Key_F, "Show the whole matrix", [this] { m_view.fit(); });
    add("zoomIn", "Zoom in", Qt::Key_Plus, "Zoom in", [this] {
        m_heatmap->zoom(1);
    })->setShortcuts({Qt::Key_Plus, Qt::Key_Equal});
    add("zoomOut", "Zoom out", Qt::Key_Minus, "Zoom out", [this] { m_heatmap->zoom(-1); });
    add("lockColours", "Lock colours", Qt::Key_L,
        "Keep the colour bar as it is, to compare tensors or schemes",
        [this](bool locked) { m_view.lockColours(locked); })
        ->setCheckable(true);

    // Space still presses a button that has the focus.
    connect(qApp, &QApplication::focusChanged, flip, [flip](const QWidget*, const QWidget* focused) {
        flip->setShortcutContext(qobject_cast<const QAbstractButton*>(focused) != nullptr
                                     ? Qt::WidgetShortcut
                                     : Qt::WindowShortcut);
    });
}

void MapCard::connectHeatmap()
{
    connect(m_heatmap, &HeatmapPlot::windowRequested, &m_view, &MapExplorer::setWindow);
    connect(m_heatmap, &HeatmapPlot::redrawn, this,
            [this] { m_caption->setText(mapCaptionText(m_heatmap->scene(), m_heatmap->writesElements())); });
    connect(m_heatmap, &HeatmapPlot::picked, this, [this](const Rect& elements, bool zoom) {
        m_view.setCloseExtent(m_heatmap->numberedExtent());
        m_view.select(elements, zoom);
    });
    connect(m_heatmap, &HeatmapPlot::hovered, this, [this](const std::optional<Rect>& elements) {
        if (std::exchange(m_pointedAt, elements) != elements)
            m_view.hover(elements);
    });
}

void MapCard::follow()
{
    const MapScene& scene = m_view.scene();
    const QSignalBlocker quietKinds(m_kinds);
    for (int tab = 0; tab < m_kinds->count(); ++tab) {
        const auto kind = static_cast<MapKind>(tab);
        m_kinds->setTabEnabled(tab, m_view.offers(kind));
        QString lack = kind == MapKind::Scales
                           ? "This copy has no scales that line up with the original."
                           : "This tensor is stored quantized. File > Open original gives its error.";
        if (scene.mapsOnly)
            lack = quantityOf(kind) ? m_session.mode().whyNot(WindowMode::Feature::ReadElements)
                                    : "This map was not saved.";
        m_kinds->setTabToolTip(tab, m_view.offers(kind) ? wordsOf(kind).meaning : lack);
    }
    m_kinds->setCurrentIndex(static_cast<int>(scene.kind));
    for (const char* name : {"worstTile", "fitMap", "zoomIn", "zoomOut"})
        findChild<QAction*>(name)->setEnabled(!scene.mapsOnly || scene.overview);
    findChild<QAction*>("flipMap")->setEnabled(!scene.mapsOnly);
    if (const auto& selection = m_session.selection()) {
        const auto [matrices, experts] = m_session.mode().matrixChoice(*selection);
        const QSignalBlocker quiet(m_expert);
        m_expert->setPrefix(experts ? "Expert " : "Section ");
        findChild<QAction*>("worstExpert")->setText(experts ? "Worst expert" : "Worst section");
        m_expert->setVisible(matrices > 1);
        findChild<QToolButton*>("worstExpert")->setVisible(matrices > 1);
        findChild<QAction*>("worstExpert")->setEnabled(matrices > 1);
        m_expert->setMaximum(static_cast<int>(std::min<std::int64_t>(matrices - 1, INT_MAX)));
        m_expert->setValue(static_cast<int>(selection->matrix));
    }

    const bool blank = !scene.overview && !scene.closeUp;
    const bool sameWindow = scene.window == m_heatmap->scene().window;
    if (!m_view.pending() || !(blank || sameWindow) || m_heatmap->scene().window.area() == 0)
        draw();
    else if (!m_hatchDelay.isActive())
        m_hatchDelay.start();
}

void MapCard::draw()
{
    m_hatchDelay.stop();
    if (!m_view.ready())
        return;
    const MapScene& scene = m_view.scene();
    m_title->setText(mapTitleText(scene, m_session.schemes()[m_session.currentScheme()]));
    const bool moved = scene.window != m_heatmap->scene().window;
    m_heatmap->setScene(scene);
    m_heatmap->setVisible(!scene.mapsOnly || scene.overview);
    if (moved)
        m_pointedAt.reset();
    m_view.hover(m_pointedAt);
}

void MapCard::showReadout()
{
    if (!m_view.ready())
        return;
    const MapScene& scene = m_view.scene();
    if (scene.mapsOnly) {
        m_readout->setText(m_pointedAt && scene.overview ? cellText(scene, *m_pointedAt)
                                                         : summaryText(scene));
        m_element->setText(
            scene.overview
                ? "Scroll or drag to zoom. Single elements need the weights."
                : "A saved analysis keeps the maps that matter most. Open the checkpoint for any other.");
        return;
    }
    const bool pointing = m_pointedAt && m_view.hovered();
    const std::optional<Element>& element = pointing ? m_view.hovered() : scene.selected;
    if (!scene.overview && !scene.closeUp && !pointing) {
        m_readout->setText(m_session.busy() ? "Reading every element…"
                                            : "Stopped before this map was read. Press F to read it.");
        m_element->clear();
        return;
    }
    if (!element) {
        m_readout->setText(summaryText(scene));
        m_element->setText(
            "Scroll or drag to zoom. Double-click goes to the worst element near the pointer.");
        return;
    }
    QString place = elementPlaceText(scene, *element);
    if (!pointing)
        place = "Selected: " + place + ". " + summaryText(scene);
    else if (m_pointedAt->area() > 1)
        place = "Largest here: " + place + "  ·  " + cellText(scene, *m_pointedAt);
    else if (!quantityOf(scene.kind))
        place += "  ·  " + cellText(scene, *m_pointedAt);
    m_readout->setText(place);
    m_element->setText(elementValuesText(scene, *element, m_view.codeBits()));
}

} // namespace quantloupe
