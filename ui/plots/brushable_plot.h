#pragma once

#include <QWidget>

#include <optional>
#include <vector>

class QCPItemRect;
class QCustomPlot;

namespace quantloupe {

/// A histogram with a log axis of counts, in which dragging marks a range of whole bins.
class BrushablePlot : public QWidget {
    Q_OBJECT

public:
    using Span = std::pair<double, double>;

    /// Does not emit brushed().
    void showBrush(std::optional<Span> span);
    /// Where a value of the horizontal axis is drawn, in this widget.
    QPoint positionOf(double value) const;

signals:
    /// From edge to edge. Nothing after a click on a plot that had a range marked.
    void brushed(const std::optional<quantloupe::BrushablePlot::Span>& span);

protected:
    /// Where empty bins are drawn: below the axis, which starts a little under one element.
    static constexpr double emptyBinLevel = 0.1;

    explicit BrushablePlot(QWidget* parent);

    QCustomPlot& plot() const { return *m_plot; }
    /// Ascending, and at least two; or none, to allow no brush.
    void setBinEdges(std::vector<double> edges) { m_edges = std::move(edges); }
    void fitCounts(double tallest, double headroom);
    virtual void rebuild() = 0;

    void changeEvent(QEvent* event) override;

private:
    Span binsBetween(int from, int to) const;

    QCustomPlot* m_plot;
    QCPItemRect* m_band;
    std::vector<double> m_edges;
    std::optional<int> m_pressedAt;
};

} // namespace quantloupe
