#pragma once

#include "ui/session/planning.h"

#include <QWidget>

class QCustomPlot;
class QPainter;

namespace quantloupe {

/// Size against error: the best plans as a curve, each single scheme as a point, and the budget as a line.
class FrontierPlot : public QWidget {
    Q_OBJECT

public:
    FrontierPlot();

    /// `budget` may be ahead of the solution's.
    void setSolution(std::shared_ptr<const PlanSolution> solution, const Budget& budget);
    /// Where a number of bits per weight is drawn, in this widget.
    QPoint positionOf(double bits) const;

signals:
    void budgetMoved(double bits);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void changeEvent(QEvent* event) override;

private:
    void restyle();
    void fitAxes();
    double bytesAt(double bits) const;
    double budgetBits() const;
    QPointF pointOf(const FrontierPoint& point) const;
    void drawFrontier(QPainter& painter) const;
    void drawUniform(QPainter& painter) const;
    void moveBudget(double bits);

    QCustomPlot* m_plot;
    std::shared_ptr<const PlanSolution> m_solution; ///< Null unless it has a frontier.
    Budget m_budget;
    bool m_dragging = false;
};

} // namespace quantloupe
