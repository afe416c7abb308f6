#pragma once

#include <QTimer>
#include <QWidget>

class QLabel;
class QSpinBox;
class QStackedWidget;
class QTreeView;

namespace quantloupe {

class HeatmapPlot;
class HistogramPlot;
class Session;

/// The selected tensor: its scales as a map, and what each scheme loses on it.
class TensorPage : public QWidget {
public:
    explicit TensorPage(Session& session);

private:
    QWidget* createMapCard();
    QWidget* createLossCard();
    void refresh();
    void showNotice(const QString& text);
    void showMapSummary();

    Session& m_session;
    QLabel* m_name = nullptr;
    QLabel* m_facts = nullptr;
    QLabel* m_mapTitle = nullptr;
    QLabel* m_mapCaption = nullptr;
    QLabel* m_readout = nullptr;
    QSpinBox* m_expert = nullptr;
    HeatmapPlot* m_heatmap = nullptr;
    HistogramPlot* m_histogram = nullptr;
    QLabel* m_lossCaption = nullptr;
    QTreeView* m_table = nullptr;
    QStackedWidget* m_content = nullptr;
    QLabel* m_notice = nullptr;
    /// The last plots stay up for a moment, so that stepping through tensors does not flicker.
    QTimer m_patience;
};

} // namespace quantloupe
