#pragma once

#include <QWidget>

class QComboBox;
class QTabBar;

namespace quantloupe {

class Session;

/// A chip for each scheme compared, in its colour, and a box that adds one from a list or as typed.
class SchemePicker : public QWidget {
public:
    explicit SchemePicker(Session& session);

protected:
    void changeEvent(QEvent* event) override;

private:
    void showSchemes();
    void add(const QString& text);

    Session& m_session;
    QTabBar* m_chips;
    QComboBox* m_adder;
};

} // namespace quantloupe
