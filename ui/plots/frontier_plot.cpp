#include "ui/plots/frontier_plot.h"

#include "ui/models/plan_views.h"
#include "ui/plots/plot_style.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"

namespace quantloupe {

FrontierPlot::FrontierPlot() : m_plot(embedPlot(this))
{
    setAccessibleName("Size against error");
    setAccessibleDescription("The left and right arrow keys move the budget, and with Shift by less.");
    setMinimumSize(260, 200);
    m_plot->installEventFilter(this);
    m_plot->setCursor(Qt::SizeHorCursor);
    m_plot->xAxis->setLabel("bits per weight");
    m_plot->xAxis2->setVisible(true);
    makeLogarithmic(*m_plot->yAxis);
    for (QCPAxis* axis : {m_plot->xAxis, m_plot->xAxis2})
        axis->ticker()->setTickStepStrategy(QCPAxisTicker::tssReadability);
    addDrawing(*m_plot, "legend", [this](QPainter& painter) {
        if (!m_solution)
            return;
        painter.setRenderHint(QPainter::Antialiasing);
        drawFrontier(painter);
        drawUniform(painter);
    });
    restyle();
}

void FrontierPlot::setSolution(std::shared_ptr<const PlanSolution> solution, const Budget& budget)
{
    m_solution = solution && !solution->frontier.empty() ? std::move(solution) : nullptr;
    m_budget = budget;
    restyle();
}

void FrontierPlot::restyle()
{
    stylePlot(*m_plot);
    styleAxis(*m_plot->xAxis2);
    if (m_solution && !m_dragging)
        fitAxes();
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

/// Beyond the largest scheme, plans only keep more and more tensors whole, which would crowd out the rest.
void FrontierPlot::fitAxes()
{
    const std::vector<FrontierPoint>& frontier = m_solution->frontier;
    QCPRange bits(frontier.front().bitsPerWeight, frontier.front().bitsPerWeight);
    std::vector<double> errors;
    for (const auto& [scheme, point] : m_solution->basis->uniform) {
        if (point.error > 0) {
            bits.expand(point.bitsPerWeight);
            errors.push_back(point.error);
        }
    }
    bits.expand(std::clamp(budgetBits(), 0.0, frontier.back().bitsPerWeight));
    m_plot->xAxis->setRange(bits.center(), (1.1 * bits.size()) + 0.5, Qt::AlignCenter);
    bits = m_plot->xAxis->range();
    for (const FrontierPoint& point : frontier) {
        if (point.error > 0 && bits.contains(point.bitsPerWeight))
            errors.push_back(point.error);
    }
    const auto [least, most] = std::ranges::minmax(errors.empty() ? std::vector{1.0} : errors);
    m_plot->yAxis->setRange(least / 1.6, most * 1.6);
    if (m_solution->plan)
        m_plot->yAxis->setLabel(qt(m_solution->plan->measure).replace('_', ' '));

    const bool large = bytesAt(bits.upper) >= 0x1p31;
    const double unit = large ? 0x1p30 : 0x1p20;
    m_plot->xAxis2->setLabel(QString("size of the output (%1)").arg(large ? "GiB" : "MiB"));
    m_plot->xAxis2->setRange(bytesAt(bits.lower) / unit, bytesAt(bits.upper) / unit);
}

/// But for a few bytes of headers, the size is linear in the bits.
double FrontierPlot::bytesAt(double bits) const
{
    const FrontierPoint& first = m_solution->frontier.front();
    return static_cast<double>(first.bytes) +
           ((bits - first.bitsPerWeight) * m_solution->basis->elements / 8);
}

double FrontierPlot::budgetBits() const
{
    return m_budget.kind == Budget::Kind::Bytes ? (m_budget.limit - bytesAt(0)) / (bytesAt(1) - bytesAt(0))
                                                : m_budget.limit;
}

QPoint FrontierPlot::positionOf(double bits) const
{
    return {qRound(m_plot->xAxis->coordToPixel(bits)), m_plot->axisRect()->center().y()};
}

QPointF FrontierPlot::pointOf(const FrontierPoint& point) const
{
    return {m_plot->xAxis->coordToPixel(point.bitsPerWeight),
            m_plot->yAxis->coordToPixel(std::max(point.error, m_plot->yAxis->range().lower))};
}

void FrontierPlot::drawFrontier(QPainter& painter) const
{
    const QRectF area = m_plot->axisRect()->rect();
    const double line = std::clamp(m_plot->xAxis->coordToPixel(budgetBits()), area.left(), area.right());
    painter.fillRect(QRectF(QPointF(line, area.top()), area.bottomRight()), withAlpha(theme().muted, 0.05F));
    QPolygonF curve;
    for (const FrontierPoint& point : m_solution->frontier)
        curve << pointOf(point);
    painter.save();
    painter.setClipRect(area);
    painter.setPen(QPen(theme().text, 1.5));
    painter.drawPolyline(curve);
    painter.restore();

    painter.setPen(QPen(theme().accent, 2));
    painter.drawLine(QPointF(line, area.top()), QPointF(line, area.bottom()));
    const QString text = "‹ " + budgetText(m_budget) + " ›";
    painter.setFont(m_plot->xAxis->tickLabelFont());
    QRectF handle(0, area.bottom() - 24, painter.fontMetrics().horizontalAdvance(text) + 14, 20);
    handle.moveLeft(
        std::max(area.left(), std::min(line - (handle.width() / 2), area.right() - handle.width())));
    painter.setBrush(theme().accent);
    painter.drawRoundedRect(handle, 5, 5);
    painter.setPen(theme().surface);
    painter.drawText(handle, Qt::AlignCenter, text);
    if (const auto& plan = m_solution->plan) {
        painter.setPen(QPen(theme().accent, 2));
        painter.setBrush(theme().surface);
        painter.drawEllipse(pointOf({plan->bytes, plan->bitsPerWeight, plan->error}), 7, 7);
    }
}

void FrontierPlot::drawUniform(QPainter& painter) const
{
    QFont font = m_plot->xAxis->tickLabelFont();
    font.setWeight(QFont::DemiBold);
    painter.setFont(font);
    const QFontMetrics metrics(font);
    const QRect area = m_plot->axisRect()->rect();
    std::vector<std::pair<QPoint, std::string>> shown;
    std::vector<QPoint> marks;
    for (const auto& [scheme, point] : m_solution->basis->uniform) {
        if (m_plot->xAxis->range().contains(point.bitsPerWeight))
            shown.emplace_back(marks.emplace_back(pointOf(point).toPoint()), scheme);
    }
    for (const FrontierPoint& point : m_solution->frontier)
        marks.push_back(pointOf(point).toPoint());
    std::ranges::stable_sort(shown, {}, [](const auto& entry) { return entry.first.y(); });

    // Points crowd around 4 bits, so labels stack downwards, each to the right of the marks at its height.
    int freeFrom = area.top();
    for (const auto& [point, scheme] : shown) {
        const QColor colour = theme().plannedScheme(colourOfScheme(*m_solution->basis, scheme));
        const QString text = metrics.elidedText(shortSchemeText(*m_solution->basis, scheme), Qt::ElideMiddle,
                                                area.width() / 2);
        QRect label(point + QPoint(10, -metrics.height() / 2), metrics.size(0, text));
        const bool crowded = std::ranges::any_of(shown, [&, top = point.y()](const auto& other) {
            return other.first.y() > top && other.first.y() < top + metrics.height();
        });
        label.moveTop(std::max(freeFrom, label.top() - (crowded ? metrics.height() : 0)));
        for (const QPoint mark : marks) {
            if (mark.y() >= label.top() - 4 && mark.y() <= label.bottom() + 4)
                label.moveLeft(std::max(label.left(), mark.x() + 22));
        }
        if (label.right() > area.right())
            label.moveRight(point.x() - 12);
        freeFrom = label.bottom() + 1;
        painter.setPen(withAlpha(colour, 0.5F));
        painter.drawLine(point,
                         {label.x() < point.x() ? label.right() + 2 : label.x() - 2, label.center().y()});
        painter.fillRect(label.adjusted(-2, 0, 2, 0), withAlpha(theme().surface, 0.8F));
        painter.setPen(colour);
        painter.drawText(label, Qt::AlignLeft, text);
        painter.setPen(theme().surface);
        painter.setBrush(colour);
        painter.drawEllipse(QPointF(point), 4.5, 4.5);
    }
}

/// In hundredths of a bit, and only where there is a plan.
void FrontierPlot::moveBudget(double bits)
{
    const double least = std::ceil(100 * m_solution->frontier.front().bitsPerWeight);
    const double most = std::ceil(100 * m_solution->frontier.back().bitsPerWeight);
    emit budgetMoved(std::max(least, std::min(most, std::round(100 * bits))) / 100);
}

bool FrontierPlot::eventFilter(QObject* watched, QEvent* event)
{
    const QEvent::Type type = event->type();
    if (m_solution && (type == QEvent::MouseButtonPress || type == QEvent::MouseButtonDblClick ||
                       type == QEvent::MouseMove || type == QEvent::MouseButtonRelease)) {
        const auto* mouse = static_cast<QMouseEvent*>(event);
        m_dragging = mouse->buttons() == Qt::LeftButton;
        const QCPRange shown = m_plot->xAxis->range();
        if (m_dragging)
            moveBudget(std::clamp(m_plot->xAxis->pixelToCoord(mouse->pos().x()), shown.lower, shown.upper));
        else if (type == QEvent::MouseButtonRelease)
            restyle();
    }
    return QWidget::eventFilter(watched, event);
}

void FrontierPlot::keyPressEvent(QKeyEvent* event)
{
    const double step = event->modifiers().testFlag(Qt::ShiftModifier) ? 0.01 : 0.1;
    if (m_solution && (event->key() == Qt::Key_Left || event->key() == Qt::Key_Right))
        moveBudget(budgetBits() + (event->key() == Qt::Key_Right ? step : -step));
    else
        QWidget::keyPressEvent(event);
}

void FrontierPlot::changeEvent(QEvent* event)
{
    if (event->type() == QEvent::StyleChange)
        restyle();
    QWidget::changeEvent(event);
}

} // namespace quantloupe
