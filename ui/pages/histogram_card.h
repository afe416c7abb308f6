#pragma once

#include "core/maps/distributions.h"
#include "ui/widgets/parts.h"

class QStackedWidget;
class QToolButton;
class QTreeView;

namespace quantloupe {

class BrushablePlot;
class DistributionPlot;
class HistogramPlot;
class Session;
class MapExplorer;

/// The selected tensor's precision loss under every scheme, or its values and codes.
class HistogramCard : public Card {
public:
    HistogramCard(Session& session, MapExplorer& view, QAction* copyCommand);

private:
    void connectBrush(BrushablePlot* plot, Brush::Axis axis);
    void showLosses();
    void showDistributions();
    void showCaption();

    Session& m_session;
    MapExplorer& m_view;
    QLabel* m_caption;
    QToolButton* m_clear;
    QStackedWidget* m_pages;
    HistogramPlot* m_losses;
    QTreeView* m_table;
    DistributionPlot* m_values;
    DistributionPlot* m_codes;
    QString m_lossCaption;
};

} // namespace quantloupe
