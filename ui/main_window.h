#pragma once

#include "ui/session/checker.h"
#include "ui/session/planning.h"
#include "ui/session/session.h"
#include "ui/session/writer.h"
#include "ui/shell/preferences.h"

#include <QMainWindow>

class QStackedWidget;

namespace quantloupe {

class Banner;
class FindingsPage;
class HardwarePage;
class Header;
class Menus;
class OverviewPage;
class PlanPage;
class ReportExport;
class StartPage;
class Workspace;
class WriteDialog;

/// Lays out the pages around one Session.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    static constexpr QSize preferredSize{1440, 900};

    /// By default nothing is remembered.
    explicit MainWindow(Preferences preferences = Preferences());
    ~MainWindow() override;

    Session& session() { return m_session; }
    const Checker& checker() const { return m_checker; }
    const Planning& planning() const { return m_planning; }

    /// What `--view` takes, in the order of the tabs.
    static QStringList viewNames();
    void showView(const QString& name);
    /// Whether anything that the window shows is still being computed.
    bool busy() const;

protected:
    bool event(QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    struct Page {
        QWidget* widget = nullptr;
        QMenu* menu = nullptr; ///< Null if it has no actions.
    };

    void addPages();
    void connectFindings();
    void offerOriginal();
    void connectWriting();
    void askToWrite(WriteTask::Kind kind, bool usePlan);
    QString unfinishedWritesText() const;
    void layOut();
    void surveyMachine();
    void open(const QString& name);
    void showCheckpoint();
    void showMode();
    void showPage();
    void showTree();

    Preferences m_preferences;
    Session m_session;
    Checker m_checker{m_session};
    Planning m_planning{m_session};
    JobLane m_surveyLane;
    Header* m_header;
    Banner* m_error;
    Banner* m_modeBanner;
    QStackedWidget* m_screens;
    Workspace* m_workspace;
    FindingsPage* m_findings;
    PlanPage* m_plan;
    HardwarePage* m_hardware;
    QPointer<WriteDialog> m_writeDialog;
    ReportExport* m_export = nullptr;
    Menus* m_menus = nullptr;
    StartPage* m_start = nullptr;
    OverviewPage* m_overview = nullptr;
    bool m_mayStopWrites = false; ///< The user has agreed to it.
    std::vector<Page> m_pages;    ///< In the order of viewNames().
};

} // namespace quantloupe
