#include "ui/widgets/parts.h"

#include "ui/style/theme.h"
#include "ui/style/wording.h"

#include <QBoxLayout>
#include <QHelpEvent>
#include <QPainter>
#include <QScrollArea>
#include <QToolButton>
#include <QToolTip>

namespace quantloupe {

Card::Card(int padding) : m_body(new QVBoxLayout(this))
{
    setProperty("look", "card");
    m_body->setContentsMargins(padding, padding, padding, padding);
    m_body->setSpacing(6);
}

ElidedLabel::ElidedLabel(const char* look, Qt::TextElideMode mode) : m_mode(mode)
{
    setTextFormat(Qt::PlainText);
    setProperty("look", look);
}

QSize ElidedLabel::minimumSizeHint() const
{
    return {0, fontMetrics().height()};
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.drawText(rect(), static_cast<int>(alignment().toInt()) | Qt::TextSingleLine,
                     fontMetrics().elidedText(text(), m_mode, width() + 1));
}

bool ElidedLabel::event(QEvent* event)
{
    if (event->type() != QEvent::ToolTip || sizeHint().width() <= width())
        return QLabel::event(event);
    QToolTip::showText(static_cast<QHelpEvent*>(event)->globalPos(), plainTooltip(text()), this);
    return true;
}

Banner::Banner(const char* name) : m_label(paragraph({}))
{
    setObjectName(name);
    m_label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* dismiss = new QToolButton;
    dismiss->setText("×");
    dismiss->setAccessibleName("Dismiss");
    connect(dismiss, &QToolButton::clicked, this, &QWidget::hide);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(gutter, 8, 8, 8);
    layout->addWidget(m_label, 1);
    layout->addWidget(dismiss, 0, Qt::AlignTop);
    hide();
}

void Banner::showMessage(const QString& message)
{
    m_label->setText(message);
    setVisible(!message.isEmpty());
}

QLabel* paragraph(const QString& text, const char* look)
{
    QLabel* label = plainLabel(text, look);
    label->setWordWrap(true);
    label->setMinimumWidth(80);
    return label;
}

QWidget* scrolling(QLayout* content)
{
    auto* inside = new QWidget;
    inside->setObjectName("scrolledInCard");
    auto* layout = new QVBoxLayout(inside);
    layout->setContentsMargins({});
    layout->addLayout(content);
    layout->addStretch();
    auto* area = new QScrollArea;
    area->setObjectName("scrollInCard");
    area->setWidgetResizable(true);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    area->setFocusPolicy(Qt::NoFocus);
    area->setWidget(inside);
    return area;
}

} // namespace quantloupe
