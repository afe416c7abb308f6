#pragma once

#include <QString>

#include <functional>

class QAction;
class QWidget;

namespace quantloupe {

/// "Copy command line", which belongs to `view` and has a key while the focus is inside it. Add it to the
/// view's plots to have it in their menus. See ui/models/command_line.h for the commands.
QAction* addCopyCommandAction(QWidget* view, const std::function<QString()>& command);

} // namespace quantloupe
