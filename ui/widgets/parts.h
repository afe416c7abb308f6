#pragma once

// The small pieces that pages are laid out with.

#include <QFrame>
#include <QLabel>

class QVBoxLayout;

namespace quantloupe {

/// Between cards, and around the window's content.
inline constexpr int gutter = 12;

/// A raised panel with a vertical layout.
class Card : public QFrame {
public:
    explicit Card(int padding = gutter);

    QVBoxLayout* body() const { return m_body; }

private:
    QVBoxLayout* m_body;
};

/// One line of plain text that is shortened, rather than widening the window.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(const char* look, Qt::TextElideMode mode = Qt::ElideRight);

    QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
    bool event(QEvent* event) override;

private:
    Qt::TextElideMode m_mode;
};

/// A message across the window, which can be copied and dismissed. The style sheet knows it by `name`.
class Banner : public QFrame {
public:
    explicit Banner(const char* name);

    /// An empty message hides it.
    void showMessage(const QString& message);

private:
    QLabel* m_label;
};

/// A plainLabel() that wraps, and never widens the window.
QLabel* paragraph(const QString& text, const char* look = "");

/// For use inside a Card: `content` at the top, with a scroll bar if it is too tall.
QWidget* scrolling(QLayout* content);

} // namespace quantloupe
