#pragma once

#include "ui/models/map_scene.h"
#include "ui/plots/plot_style.h"

namespace quantloupe {

/// Paints a scene pixel by pixel. QCPColorMap scales an image instead, which drops cells, and cannot draw the
/// smaller tiles at the edges.
class HeatmapLayer : public QCPLayerable {
public:
    /// The room that a cell needs to have its number written in it.
    static constexpr QSize numberedCell{56, 15};

    HeatmapLayer(QCustomPlot* plot, const QCPColorScale* bar) : QCPLayerable(plot, "main"), m_bar(bar) {}

    const MapScene& scene() const { return m_scene; }
    void setScene(MapScene scene);
    /// The rubber band; empty for none.
    void setBand(const QRect& band) { m_band = band; }

    QRect clipRect() const override { return parentPlot()->axisRect()->rect(); }
    QRectF onScreen(const Rect& region) const;
    bool writesElements() const;

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    void draw(QCPPainter* painter) override;

private:
    QImage render(QSize size) const;
    bool roomy(const Rect& region) const;
    void drawBorders(QPainter& painter, Extent step, const QColor& line) const;
    void drawNumbers(QPainter& painter) const;
    void drawNumber(QPainter& painter, const Rect& region, const QString& text) const;
    void drawMarks(QPainter& painter) const;

    const QCPColorScale* m_bar;
    MapScene m_scene;
    QImage m_image;
    QRect m_band;
};

} // namespace quantloupe
