#include "ui/widgets/copy_command.h"

#include "ui/style/wording.h"

#include <quantloupe/error.h>

#include <QApplication>
#include <QClipboard>
#include <QToolTip>
#include <QWidget>

namespace quantloupe {

QAction* addCopyCommandAction(QWidget* view, const std::function<QString()>& command)
{
    QAction* action = view->addAction("Copy command &line", QKeySequence("Ctrl+Shift+C"), view, [=] {
        QString line;
        try {
            line = command();
        } catch (const Error& error) {
            QToolTip::showText(QCursor::pos(), plainTooltip("Nothing was copied. " + qt(error.what())), view);
        }
        if (line.isEmpty())
            return;
        QApplication::clipboard()->setText(line);
        QToolTip::showText(QCursor::pos(), plainTooltip("Copied: " + line), view);
    });
    action->setObjectName("copyCommand");
    action->setToolTip("Copy the command that gives these numbers in a terminal");
    action->setShortcutContext(Qt::WidgetWithChildrenShortcut);
    return action;
}

} // namespace quantloupe
