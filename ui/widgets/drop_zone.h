#pragma once

#include <QFrame>

class QDropEvent;
class QLabel;
class QPushButton;

namespace quantloupe {

/// The first file of a drag; empty if it has none.
QString droppedPath(const QDropEvent& event);

/// It shows while the action is enabled.
QPushButton* buttonFor(QAction* action, QWidget* parent);

/// A place to drop a file on, with a button for each other way to choose one.
class DropZone : public QFrame {
    Q_OBJECT

public:
    DropZone(const char* name, const QList<QAction*>& ways);

    void setText(const QString& title, const QString& hint);
    /// Lights it up.
    void setDropping(bool dropping);

signals:
    /// Only after setAcceptDrops(); until then drops go to the window.
    void dropped(const QString& path);

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    QLabel* m_title;
    QLabel* m_hint;
};

} // namespace quantloupe
