#pragma once

#include "ui/session/session.h"

#include <QMainWindow>

class QComboBox;
class QLabel;
class QStackedWidget;
class QTabBar;

namespace quantloupe {

class Banner;
class HardwarePage;
class StartPage;
class TensorBrowser;

/// Lays out the pages around one Session.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    MainWindow();
    ~MainWindow() override;

    Session& session() { return m_session; }

    /// What `--view` takes, in the order of the tabs.
    static QStringList viewNames();
    void showView(const QString& name);
    /// Whether anything that the window shows is still being computed.
    bool busy() const { return m_session.busy() || m_surveyLane.busy(); }

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    /// Returns the actions that open a checkpoint.
    QList<QAction*> createMenus();
    QWidget* createHeader();
    QWidget* createWorkspace();
    void surveyMachine();
    void open(const QString& name);
    void showCheckpoint();
    void showDevice();
    void showPage();
    void showVerdict();

    Session m_session;
    JobLane m_surveyLane;
    QLabel* m_title = nullptr;
    QLabel* m_subtitle = nullptr;
    QTabBar* m_tabs = nullptr;
    QComboBox* m_device = nullptr;
    Banner* m_error = nullptr;
    Banner* m_findings = nullptr;
    QLabel* m_verdict = nullptr;
    TensorBrowser* m_browser = nullptr;
    QStackedWidget* m_screens = nullptr;
    StartPage* m_start = nullptr;
    QWidget* m_workspace = nullptr;
    HardwarePage* m_hardware = nullptr;
};

} // namespace quantloupe
