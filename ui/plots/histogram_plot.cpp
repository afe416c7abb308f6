#include "ui/plots/histogram_plot.h"

#include "ui/plots/plot_style.h"
#include "ui/style/theme.h"

namespace quantloupe {
namespace {

/// Where empty bins are drawn: below the axis, which starts a little under one element.
constexpr double emptyBinLevel = 0.1;
constexpr double countAxisStart = 0.6;

} // namespace

HistogramPlot::HistogramPlot(QWidget* parent) : QWidget(parent), m_plot(embedPlot(this))
{
    setAccessibleName("Histogram of errors");
    setMinimumSize(220, 120);
    makeLogarithmic(*m_plot->xAxis);
    makeLogarithmic(*m_plot->yAxis);
    m_plot->yAxis->ticker()->setTickCount(3);
    m_plot->xAxis->setLabel("|error|");
    m_plot->yAxis->setLabel("elements");
    rebuild();
}

void HistogramPlot::setHistograms(std::vector<Histogram> histograms, std::size_t current)
{
    m_histograms = std::move(histograms);
    m_current = current;
    rebuild();
}

QList<QPointF> HistogramPlot::plottedBins(int scheme) const
{
    QList<QPointF> bins;
    for (const QCPGraphData& point : *m_plot->graph(scheme)->data()) {
        if (point.value > emptyBinLevel)
            bins << QPointF(point.key, point.value);
    }
    return bins;
}

void HistogramPlot::rebuild()
{
    stylePlot(*m_plot);
    m_plot->clearGraphs();
    std::optional<QCPRange> errors;
    double tallest = 10;
    for (std::size_t scheme = 0; scheme < m_histograms.size(); ++scheme) {
        const auto& [edges, counts] = m_histograms[scheme];
        const bool current = scheme == m_current;
        QCPGraph* graph = m_plot->addGraph();
        graph->setLineStyle(QCPGraph::lsStepLeft);
        graph->setPen(QPen(theme().scheme(scheme), current ? 2.2 : 1.3));
        if (current)
            graph->setBrush(withAlpha(theme().scheme(scheme), 0.16F));
        for (std::size_t bin = 1; bin < counts.size(); ++bin) {
            const auto count = static_cast<double>(counts[bin]);
            graph->addData(edges[bin], std::max(count, emptyBinLevel));
            tallest = std::max(tallest, count);
            if (count > 0) {
                const QCPRange span(edges[bin], edges[bin + 1]);
                errors = errors.value_or(span).expanded(span);
            }
        }
        if (counts.size() > 1)
            graph->addData(edges.back(), emptyBinLevel);
    }
    const QCPRange shown = errors.value_or(QCPRange(1e-6, 1));
    m_plot->xAxis->setRange(shown.lower, shown.upper * 2);
    m_plot->yAxis->setRange(countAxisStart, tallest * 2.5);
    m_plot->replot();
}

void HistogramPlot::changeEvent(QEvent* event)
{
    if (event->type() == QEvent::StyleChange)
        rebuild();
    QWidget::changeEvent(event);
}

} // namespace quantloupe
