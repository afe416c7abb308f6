#include "ui/plots/plot_style.h"

#include "core/results/colour_map.h"
#include "ui/style/theme.h"

#include <cmath>

namespace quantloupe {
namespace {

/// QCustomPlot's own log ticker leaves a range of less than a decade nearly bare.
class LogTicker : public QCPAxisTicker {
protected:
    QVector<double> createTickVector(double step, const QCPRange& range) override
    {
        const double decades = std::log10(range.upper / range.lower);
        m_onlyDecades = decades >= 2.5;
        if (decades < 1)
            return QCPAxisTicker::createTickVector(step, range);
        const int stride = static_cast<int>(std::ceil(decades / (tickCount() + 2)));
        QVector<double> ticks;
        for (auto power = static_cast<int>(std::floor(std::log10(range.lower)));
             power <= std::log10(range.upper); ++power) {
            const double decade = std::pow(10.0, power);
            if (power % stride == 0)
                ticks << decade;
            if (!m_onlyDecades)
                ticks << 2 * decade << 5 * decade;
        }
        return ticks;
    }

    QString getTickLabel(double tick, const QLocale& locale, QChar /*format*/, int /*precision*/) override
    {
        return m_onlyDecades ? locale.toString(tick, 'e', 0) : locale.toString(tick, 'g', 4);
    }

private:
    bool m_onlyDecades = false;
};

class CallbackDrawing : public QCPLayerable {
public:
    CallbackDrawing(QCustomPlot& plot, const QString& layer, std::function<void(QPainter&)> draw)
        : QCPLayerable(&plot, layer), m_draw(std::move(draw))
    {
    }

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override
    {
        painter->setRenderHint(QPainter::Antialiasing, false);
    }

    void draw(QCPPainter* painter) override { m_draw(*painter); }

private:
    std::function<void(QPainter&)> m_draw;
};

QFont plotFont()
{
    QFont font = QApplication::font();
    font.setPixelSize(11);
    return font;
}

} // namespace

QCustomPlot* embedPlot(QWidget* owner)
{
    auto* plot = new QCustomPlot;
    plot->setLocale(QLocale::c());
    plot->setFocusPolicy(Qt::NoFocus);
    plot->setAttribute(Qt::WA_NoMousePropagation, false); // Or the owner would get no context menu.
    plot->axisRect()->setMinimumMargins({0, 8, 8, 0});
    auto* layout = new QVBoxLayout(owner);
    layout->setContentsMargins({});
    layout->addWidget(plot);
    return plot;
}

void styleAxis(QCPAxis& axis)
{
    const QPen line(theme().border);
    axis.setBasePen(line);
    axis.setTickPen(line);
    axis.setTickLength(0, 4);
    axis.setSubTicks(false);
    axis.setTickLabelPadding(3);
    axis.setLabelPadding(3);
    axis.setTickLabelColor(theme().muted);
    axis.setLabelColor(theme().muted);
    axis.setTickLabelFont(plotFont());
    axis.setLabelFont(plotFont());
    axis.grid()->setPen(QPen(withAlpha(theme().border, 0.6F)));
    axis.grid()->setZeroLinePen(Qt::NoPen);
}

void stylePlot(QCustomPlot& plot)
{
    plot.setBackground(theme().surface);
    styleAxis(*plot.xAxis);
    styleAxis(*plot.yAxis);
}

void makeLogarithmic(QCPAxis& axis)
{
    axis.setScaleType(QCPAxis::stLogarithmic);
    axis.setTicker(QSharedPointer<LogTicker>::create());
    axis.setNumberFormat("gb");
}

void addDrawing(QCustomPlot& plot, const QString& layer, std::function<void(QPainter&)> draw)
{
    (new CallbackDrawing(plot, layer, std::move(draw)))->setParent(&plot);
}

QCPColorGradient sequentialGradient()
{
    QCPColorGradient gradient;
    for (std::size_t stop = 0; stop < viridisStops.size(); ++stop)
        gradient.setColorStopAt(static_cast<double>(stop) / (viridisStops.size() - 1),
                                QColor(viridisStops.at(stop)));
    return gradient;
}

} // namespace quantloupe
