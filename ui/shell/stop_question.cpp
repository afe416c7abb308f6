#include "ui/shell/stop_question.h"

#include <QMessageBox>
#include <QPushButton>
#include <QTimer>

namespace quantloupe {

void askBeforeStopping(QWidget& window, const StopQuestion& question)
{
    const auto* asked = window.findChild<QMessageBox*>("stopQuestion", Qt::FindDirectChildrenOnly);
    if (asked != nullptr && asked->isVisible())
        return;
    auto* box = new QMessageBox(QMessageBox::Warning, "Stop writing?", question.text, {}, &window);
    box->setObjectName("stopQuestion");
    box->setTextFormat(Qt::PlainText);
    box->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* stop = box->addButton(question.stopLabel, QMessageBox::DestructiveRole);
    stop->setObjectName("stopJob");
    QObject::connect(stop, &QPushButton::clicked, &window, question.stop);
    auto* goOn = new QPushButton("Keep writing");
    goOn->setProperty("look", "primary");
    box->addButton(goOn, QMessageBox::RejectRole);
    box->setDefaultButton(goOn);

    auto* watch = new QTimer(box);
    QObject::connect(watch, &QTimer::timeout, box, [box, isRunning = question.isRunning] {
        if (!isRunning())
            box->reject();
    });
    watch->start(200);
    box->open();
}

} // namespace quantloupe
