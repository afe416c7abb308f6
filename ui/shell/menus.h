#pragma once

#include "ui/pages/start_page.h"

#include <QMenuBar>

class QTabBar;

namespace quantloupe {

class Preferences;
class Session;
class TensorBrowser;

/// Every command of the window, with its key.
class Menus : public QMenuBar {
    Q_OBJECT

public:
    /// `tabs` has a tab for each page already.
    Menus(Session& session, Preferences& preferences, QTabBar& tabs, TensorBrowser& browser);

    const StartActions& openers() const { return m_openers; }
    /// A menu of a page's own actions, whose keys work only while the menu is shown.
    QMenu* addPageMenu(const QString& title, const QList<QAction*>& actions);
    void offerCachedModels(const std::vector<CachedModel>& models);

signals:
    void openRequested(const QString& name);
    void recentCleared();
    void exportRequested();
    void quantizeRequested();
    void dequantizeRequested();
    /// A command needs the tensor tree to be in view.
    void treeNeeded();
    /// The next (1) or previous (-1).
    void findingRequested(int direction);

private:
    void addFileMenu();
    void addOriginalActions(QMenu& menu);
    void addWriteActions(QMenu& menu);
    void addViewMenu(QTabBar& tabs);
    void addAnalysisMenu(TensorBrowser& browser);
    void addHelpMenu();
    void addOpener(QMenu& menu, const QString& name, const QString& remark = {});
    void listRecent(QMenu& menu);
    void stepScheme(int step);
    QString startFolder() const;

    Session& m_session;
    Preferences& m_preferences;
    StartActions m_openers;
    QMenu* m_cached = nullptr;
    QMenu* m_help = nullptr;
};

} // namespace quantloupe
