#include "ui/plots/heatmap_plot.h"

#include "ui/plots/plot_style.h"
#include "ui/style/theme.h"

#include <cmath>

namespace quantloupe {

/// Paints a map pixel by pixel. QCPColorMap scales an image instead, which drops cells, and cannot draw the
/// smaller tiles at the edges.
class HeatmapLayer : public QCPLayerable {
public:
    HeatmapLayer(QCustomPlot* plot, const QCPColorScale* bar) : QCPLayerable(plot, "main"), m_bar(bar) {}

    const TileMap* map() const { return m_map.get(); }
    void setMap(std::shared_ptr<const TileMap> map)
    {
        m_map = std::move(map);
        forgetImage();
    }
    void forgetImage() { m_image = {}; }

    QRect clipRect() const override { return parentPlot()->axisRect()->rect(); }

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }

    void draw(QCPPainter* painter) override
    {
        const QRect area = clipRect();
        if (!m_map || area.isEmpty())
            return;
        // Rounded down, so that the image is never shrunk.
        const double ratio = parentPlot()->bufferDevicePixelRatio();
        const QSize pixels(static_cast<int>(area.width() * ratio), static_cast<int>(area.height() * ratio));
        if (m_image.size() != pixels)
            m_image = render(pixels);
        painter->drawImage(area, m_image);
        drawTileBorders(*painter, area);
        ringPeak(*painter, area);
    }

private:
    static constexpr double leastBorderedTile = 14;
    static constexpr double ringRadius = 7;

    QImage render(QSize size) const
    {
        const std::vector<MapCell> cells = m_map->rasterize(m_map->elements(), {size.height(), size.width()});
        QCPColorGradient gradient = m_bar->gradient();
        const QCPRange range = m_bar->dataRange();
        const auto colourOf = [&](const MapCell& cell) {
            if (cell.nonfinite)
                return HeatmapPlot::nonfiniteColour;
            return cell.hasValue() ? gradient.color(std::max<double>(cell.most, range.lower), range, true)
                                   : theme().border.rgb();
        };
        QImage image(size, QImage::Format_RGB32);
        auto* pixels = reinterpret_cast<QRgb*>(image.bits());
        for (std::size_t at = 0; at < cells.size(); ++at)
            pixels[at] = at > 0 && cells[at] == cells[at - 1] ? pixels[at - 1] : colourOf(cells[at]);
        return image;
    }

    QRectF onScreen(const Rect& part, const QRect& area) const
    {
        const Rect all = m_map->elements();
        const double across = area.width() / static_cast<double>(all.cols);
        const double down = area.height() / static_cast<double>(all.rows);
        return {area.left() + (static_cast<double>(part.col - all.col) * across),
                area.top() + (static_cast<double>(part.row - all.row) * down),
                static_cast<double>(part.cols) * across, static_cast<double>(part.rows) * down};
    }

    void drawTileBorders(QPainter& painter, const QRect& area) const
    {
        const Rect& tiles = m_map->tiles();
        const QSizeF tile = onScreen(Rect::whole(m_map->tile()), area).size();
        if (std::min(tile.width(), tile.height()) < leastBorderedTile)
            return;
        const QColor line = withAlpha(theme().surface, 0.45F);
        for (int col = 1; col < tiles.cols; ++col)
            painter.fillRect(area.left() + static_cast<int>(col * tile.width()), area.top(), 1, area.height(),
                             line);
        for (int row = 1; row < tiles.rows; ++row)
            painter.fillRect(area.left(), area.top() + static_cast<int>(row * tile.height()), area.width(), 1,
                             line);
    }

    /// A tile that is a pixel or two across is easy to miss.
    void ringPeak(QPainter& painter, const QRect& area) const
    {
        const std::optional<Rect> peak = m_map->peak();
        if (!peak || m_map->overall().least == m_map->overall().most)
            return;
        const QRectF place = onScreen(*peak, area);
        if (std::min(place.width(), place.height()) > ringRadius)
            return;
        painter.setClipping(false);
        painter.setRenderHint(QPainter::Antialiasing);
        const QRectF ring = place.adjusted(-3, -ringRadius, 3, ringRadius)
                                .united(place.adjusted(-ringRadius, -3, ringRadius, 3));
        for (const QPen& pen : {QPen(QColor(0, 0, 0, 140), 3), QPen(Qt::white, 1.2)}) {
            painter.setPen(pen);
            painter.drawRoundedRect(ring, ringRadius, ringRadius);
        }
    }

    const QCPColorScale* m_bar;
    std::shared_ptr<const TileMap> m_map;
    QImage m_image;
};

namespace {

/// Ticks at powers of two, where tiles begin.
class IndexTicker : public QCPAxisTicker {
protected:
    double getTickStep(const QCPRange& range) override
    {
        return std::max(1.0, std::exp2(std::ceil(std::log2(range.size() / (tickCount() + 2)))));
    }
};

/// At least an octave, so that scales that hardly differ look alike.
QCPRange colourRange(const TileMap& map)
{
    const std::optional<float> least = map.leastPositive();
    const double low = least.value_or(1);
    const double high = least ? map.overall().most : 1;
    const double margin = std::sqrt(std::max(1.0, 2 * low / high));
    return {low / margin, high * margin};
}

} // namespace

HeatmapPlot::HeatmapPlot(QWidget* parent)
    : QWidget(parent), m_plot(embedPlot(this)), m_bar(new QCPColorScale(m_plot)),
      m_layer(new HeatmapLayer(m_plot, m_bar))
{
    setAccessibleName("Heatmap of scales");
    setMinimumHeight(130);
    m_plot->plotLayout()->addElement(0, 1, m_bar);
    m_bar->setBarWidth(10);
    m_bar->setRangeDrag(false);
    m_bar->setRangeZoom(false);
    m_bar->setGradient(sequentialGradient());
    m_bar->setDataScaleType(QCPAxis::stLogarithmic);
    m_bar->setLabel("scale");
    makeLogarithmic(*m_bar->axis());
    auto* margins = new QCPMarginGroup(m_plot);
    m_plot->axisRect()->setMarginGroup(QCP::msTop | QCP::msBottom, margins);
    m_bar->setMarginGroup(QCP::msTop | QCP::msBottom, margins);

    for (QCPAxis* axis : {m_plot->xAxis, m_plot->yAxis}) {
        axis->setTicker(QSharedPointer<IndexTicker>::create());
        axis->setNumberFormat("f");
        axis->setNumberPrecision(0);
        axis->grid()->setVisible(false);
    }
    m_plot->xAxis->setLabel("column (input)");
    m_plot->yAxis->setLabel("row (output)");
    m_plot->yAxis->setRangeReversed(true);
    connect(m_plot, &QCustomPlot::mouseMove, this, [this](QMouseEvent* event) { hover(event->pos()); });
    restyle();
}

void HeatmapPlot::setMap(std::shared_ptr<const TileMap> map)
{
    const Rect all = map->elements();
    m_plot->xAxis->setRange(static_cast<double>(all.col), static_cast<double>(all.endCol()));
    m_plot->yAxis->setRange(static_cast<double>(all.row), static_cast<double>(all.endRow()));
    m_bar->setDataRange(colourRange(*map));
    m_layer->setMap(std::move(map));
    m_plot->replot();
}

const TileMap* HeatmapPlot::map() const
{
    return m_layer->map();
}

QRect HeatmapPlot::mapArea() const
{
    return m_layer->clipRect();
}

void HeatmapPlot::hover(QPoint position)
{
    const QRect area = mapArea();
    if (map() == nullptr || !area.contains(position)) {
        emit left();
        return;
    }
    const QPoint pixel = position - area.topLeft();
    const Rect under =
        TileMap::underPixel(map()->elements(), {area.height(), area.width()}, pixel.y(), pixel.x());
    emit hovered(map()->coveringCells(under), map()->worstOf(under));
}

void HeatmapPlot::restyle()
{
    stylePlot(*m_plot);
    for (QCPAxis* side : m_bar->axis()->axisRect()->axes()) {
        styleAxis(*side);
        side->setBasePen(Qt::NoPen);
    }
    m_layer->forgetImage();
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

void HeatmapPlot::changeEvent(QEvent* event)
{
    if (event->type() == QEvent::StyleChange)
        restyle();
    QWidget::changeEvent(event);
}

void HeatmapPlot::leaveEvent(QEvent* /*event*/)
{
    emit left();
}

} // namespace quantloupe
