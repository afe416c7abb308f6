#include "ui/widgets/drop_zone.h"

#include "ui/style/theme.h"
#include "ui/widgets/parts.h"

#include <QAction>
#include <QBoxLayout>
#include <QDropEvent>
#include <QMimeData>
#include <QPushButton>
#include <QStyle>

namespace quantloupe {

QString droppedPath(const QDropEvent& event)
{
    return event.mimeData()->urls().value(0).toLocalFile();
}

DropZone::DropZone(const char* name, const QList<QAction*>& ways)
    : m_title(plainLabel({}, "title")), m_hint(paragraph({}, "muted"))
{
    setObjectName(name);
    setProperty("look", "drop");
    auto* buttons = new QHBoxLayout;
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(gutter, 2 * gutter, gutter, 2 * gutter);
    m_hint->setAlignment(Qt::AlignHCenter | Qt::AlignTop);
    m_hint->setFixedHeight(2 * m_hint->fontMetrics().lineSpacing() + 2);
    layout->addWidget(m_title, 0, Qt::AlignCenter);
    layout->addWidget(m_hint);
    layout->addSpacing(4);
    layout->addLayout(buttons);

    buttons->setSpacing(8);
    buttons->addStretch();
    for (QAction* way : ways)
        buttons->addWidget(buttonFor(way, this));
    buttons->addStretch();
}

void DropZone::setText(const QString& title, const QString& hint)
{
    setAccessibleName(title);
    m_title->setText(title);
    m_hint->setText(hint);
}

void DropZone::setDropping(bool dropping)
{
    setProperty("dropping", dropping);
    style()->polish(this);
    update();
}

void DropZone::dragEnterEvent(QDragEnterEvent* event)
{
    if (droppedPath(*event).isEmpty())
        return;
    event->acceptProposedAction();
    setDropping(true);
}

void DropZone::dragLeaveEvent(QDragLeaveEvent* /*event*/)
{
    setDropping(false);
}

void DropZone::dropEvent(QDropEvent* event)
{
    setDropping(false);
    emit dropped(droppedPath(*event));
}

QPushButton* buttonFor(QAction* action, QWidget* parent)
{
    auto* button = new QPushButton(action->iconText(), parent);
    button->setObjectName(action->objectName());
    if (action->toolTip() != action->iconText())
        button->setToolTip(action->toolTip());
    button->setVisible(action->isEnabled());
    QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setVisible);
    return button;
}

} // namespace quantloupe
