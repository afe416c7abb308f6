#include "ui/plots/speed_plot.h"

#include "ui/plots/plot_export.h"
#include "ui/plots/plot_style.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"

namespace quantloupe {
namespace {

constexpr int speedBarPitch = 24;

QString speedText(const Speed& speed)
{
    const QString text = magnitudeText(speed.forRanking() / 1e9);
    return speed.resident ? text + " (" + magnitudeText(speed.endToEnd / 1e9) + " from RAM)" : text;
}

} // namespace

SpeedPlot::SpeedPlot(const DeviceSpeeds& speeds) : m_plot(embedPlot(this)), m_jobs(speeds.schemes)
{
    m_jobs.push_back({"dequantize fp8", speeds.dequantization});
    setAccessibleName("Measured speeds");
    setFixedHeight((static_cast<int>(m_jobs.size()) * speedBarPitch) + 48);
    makeExportable(this, "speeds", [this] {
        PlotTable table{{"job", "weights_per_second", "resident_weights_per_second"}};
        for (const auto& [job, speed] : m_jobs)
            table.rows.push_back({qt(job), speed.endToEnd, speed.resident ? *speed.resident : QVariant()});
        return table;
    });

    const auto names = QSharedPointer<QCPAxisTickerText>::create();
    double fastest = 0;
    for (std::size_t job = 0; job < m_jobs.size(); ++job) {
        names->addTick(static_cast<double>(job), qt(m_jobs[job].scheme));
        fastest = std::max(fastest, m_jobs[job].speed.forRanking() / 1e9);
    }
    const bool resident = speeds.dequantization.resident.has_value();
    m_plot->yAxis->setTicker(names);
    m_plot->yAxis->setRangeReversed(true);
    m_plot->yAxis->setRange(-0.6, static_cast<double>(m_jobs.size()) - 0.4);
    m_plot->yAxis->grid()->setVisible(false);
    m_plot->xAxis->setRange(0, fastest * (resident ? 1.9 : 1.2));
    m_plot->xAxis->setLabel(resident ? "billion weights a second, in the GPU's memory"
                                     : "billion weights a second");
    addDrawing(*m_plot, "main", [this](QPainter& painter) {
        painter.setFont(m_plot->xAxis->tickLabelFont());
        painter.setPen(theme().text);
        for (std::size_t job = 0; job < m_jobs.size(); ++job) {
            const Speed& speed = m_jobs[job].speed;
            const double middle = m_plot->yAxis->coordToPixel(static_cast<double>(job));
            const QRectF bar(QPointF(m_plot->xAxis->coordToPixel(0), middle - 7),
                             QPointF(m_plot->xAxis->coordToPixel(speed.forRanking() / 1e9), middle + 7));
            painter.fillRect(bar.toRect(), job + 1 == m_jobs.size() ? theme().good : theme().accent);
            painter.drawText(QRectF(bar.right() + 6, bar.top(), width(), bar.height()), Qt::AlignVCenter,
                             speedText(speed));
        }
    });
    restyle();
}

void SpeedPlot::restyle()
{
    stylePlot(*m_plot);
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

void SpeedPlot::changeEvent(QEvent* event)
{
    if (event->type() == QEvent::StyleChange)
        restyle();
    QWidget::changeEvent(event);
}

} // namespace quantloupe
