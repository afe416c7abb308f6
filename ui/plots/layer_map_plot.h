#pragma once

#include "ui/models/overview_model.h"

#include <QWidget>

class QCPColorScale;
class QCustomPlot;
class QPainter;

namespace quantloupe {

/// A whole model, a cell for each layer and role or expert. Brighter is worse, unless it shows schemes.
class LayerMapPlot : public QWidget {
    Q_OBJECT

public:
    LayerMapPlot();

    void setMap(OverviewMap map);
    const OverviewMap& map() const { return m_map; }
    /// In this widget. Neighbours share it where there are more cells than pixels.
    QRect rectOf(std::size_t cell) const;

signals:
    /// By the mouse or the arrow keys. `place` is on the screen.
    void pointedAt(std::size_t cell, QPoint place);
    void pointedAway();
    void activated(std::size_t cell);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void focusOutEvent(QFocusEvent* event) override;
    void changeEvent(QEvent* event) override;

private:
    void restyle();
    void labelAxes();
    /// Merges the cells that share a patch of the screen, keeping the worst.
    void poolCells();
    void drawCells(QPainter& painter) const;
    void drawSchemes(QPainter& painter, const QRect& rect, const SchemeColouring::Cell& cell) const;
    /// Where each entry goes, from the corner of the room that the colour bar has.
    std::vector<QRect> layOutLegend() const;
    void drawLegend(QPainter& painter) const;
    void drawNumbers(QPainter& painter) const;
    void drawMarks(QPainter& painter) const;
    QColor colourOf(const OverviewCell& cell) const;
    QSize gridSize() const;
    QPoint patchOf(std::size_t cell) const;
    QRect patchRect(QPoint patch) const;
    std::optional<std::size_t> cellAt(QPoint place) const;
    void pointAt(std::optional<std::size_t> cell);

    struct Patch {
        OverviewCell pooled;
        std::optional<std::size_t> cell; ///< The worst of those that hold tensors.
    };

    QCustomPlot* m_plot;
    QCPColorScale* m_bar;
    QList<QColor> m_colours;
    OverviewMap m_map;
    QSize m_patchCounts;
    std::vector<Patch> m_patches;
    std::optional<std::size_t> m_pointed;
};

} // namespace quantloupe
