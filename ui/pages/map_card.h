#pragma once

#include "core/base/shape.h"
#include "ui/widgets/parts.h"

#include <QTimer>

class QSpinBox;
class QTabBar;

namespace quantloupe {

class HeatmapPlot;
class Session;
class MapExplorer;

/// The heatmap with its controls, and what is under the pointer. actions() have keys throughout the window.
class MapCard : public Card {
public:
    MapCard(Session& session, MapExplorer& view, QAction* copyCommand);

private:
    QLayout* createHeading();
    void createActions();
    void connectHeatmap();
    void follow();
    void draw();
    void showReadout();

    Session& m_session;
    MapExplorer& m_view;
    QTabBar* m_kinds;
    QSpinBox* m_expert;
    QLabel* m_title;
    QLabel* m_caption;
    HeatmapPlot* m_heatmap;
    QLabel* m_readout;
    QLabel* m_element;
    std::optional<Rect> m_pointedAt;
    /// A map that is quick to compute replaces the last without a flash of hatching.
    QTimer m_hatchDelay;
};

} // namespace quantloupe
