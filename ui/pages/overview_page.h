#pragma once

#include "ui/models/overview_model.h"

#include <QTimer>
#include <QWidget>

class QLabel;
class QPushButton;

namespace quantloupe {

class LayerMapPlot;
class TradeoffPlot;

/// The whole model at a glance: where the loss is, and what each scheme costs.
class OverviewPage : public QWidget {
    Q_OBJECT

public:
    explicit OverviewPage(Session& session);

    bool busy() const { return m_model.busy() || m_redraw.isActive(); }

signals:
    /// The user wants to see the tensor that is now selected.
    void tensorOpened();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QWidget* createMapCard();
    QWidget* createTradeoffCard();
    void openCell(std::size_t cell);
    void redraw();

    Session& m_session;
    OverviewModel m_model;
    QTimer m_redraw;
    LayerMapPlot* m_map;
    TradeoffPlot* m_tradeoff;
    QLabel* m_title;
    QLabel* m_summary;
    QPushButton* m_back;
};

} // namespace quantloupe
