#pragma once

#include <QWidget>

class QLabel;
class QSplitter;
class QStackedWidget;

namespace quantloupe {

class Banner;
class Session;
class TensorBrowser;

/// What an open checkpoint always shows (its gravest finding, the verdict and the tensor tree) around a page.
class Workspace : public QWidget {
public:
    explicit Workspace(Session& session);

    TensorBrowser* browser() const { return m_browser; }
    QSplitter* splitter() const { return m_splitter; }
    QStackedWidget* pages() const { return m_pages; }

private:
    void showVerdict();

    const Session& m_session;
    Banner* m_findings;
    QLabel* m_verdict;
    TensorBrowser* m_browser;
    QStackedWidget* m_pages;
    QSplitter* m_splitter;
};

} // namespace quantloupe
