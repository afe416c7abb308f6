#pragma once

#include "core/analysis/tile_map.h"

#include <QWidget>

#include <memory>

class QCPColorScale;
class QCustomPlot;

namespace quantloupe {

class HeatmapLayer;

/// A TileMap on a log colour bar, with row 0 on top. Each pixel shows the worst cell under it.
class HeatmapPlot : public QWidget {
    Q_OBJECT

public:
    static constexpr QRgb nonfiniteColour = 0xFFFF2D78;

    explicit HeatmapPlot(QWidget* parent = nullptr);

    void setMap(std::shared_ptr<const TileMap> map);
    const TileMap* map() const;
    /// Where the cells are drawn, in this widget.
    QRect mapArea() const;

signals:
    /// The elements of the cells under the pointer, and those cells as one.
    void hovered(const quantloupe::Rect& elements, const quantloupe::MapCell& cell);
    void left();

protected:
    void changeEvent(QEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    void restyle();
    void hover(QPoint position);

    QCustomPlot* m_plot;
    QCPColorScale* m_bar;
    HeatmapLayer* m_layer;
};

} // namespace quantloupe
