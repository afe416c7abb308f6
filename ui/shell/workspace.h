#pragma once

#include <QWidget>

class QLabel;
class QPushButton;
class QSplitter;
class QStackedWidget;

namespace quantloupe {

class Banner;
class Checker;
class Session;
class TensorBrowser;

/// What an open checkpoint always shows (notes on how it opened, the verdict and the tensor tree) around a
/// page.
class Workspace : public QWidget {
public:
    Workspace(Session& session, const Checker& checker);

    TensorBrowser* browser() const { return m_browser; }
    QSplitter* splitter() const { return m_splitter; }
    QStackedWidget* pages() const { return m_pages; }
    /// Stands before the verdict while the checkpoint has errors.
    QPushButton* alarm() const { return m_alarm; }
    /// Shown beside the verdict on a checkpoint that is quantized already.
    QPushButton* originalOpener() const { return m_openOriginal; }
    /// Says why the selected tensor is shown, until another is selected.
    void showOpenedFinding(const QString& description);

private:
    void showVerdict();
    void showFindings();

    const Session& m_session;
    const Checker& m_checker;
    Banner* m_findings;
    Banner* m_opened;
    QPushButton* m_alarm;
    QPushButton* m_openOriginal;
    QLabel* m_verdict;
    TensorBrowser* m_browser;
    QStackedWidget* m_pages;
    QSplitter* m_splitter;
};

} // namespace quantloupe
