#pragma once

#include <QDialog>

class QMenuBar;

namespace quantloupe {

/// Lists the keys of a menu bar's actions, so that it cannot differ from them.
class KeyHelp : public QDialog {
public:
    explicit KeyHelp(QMenuBar* menus);
};

} // namespace quantloupe
