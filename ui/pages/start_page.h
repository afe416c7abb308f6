#pragma once

#include "core/opening/hub_cache.h"

#include <QWidget>

class QStandardItemModel;

namespace quantloupe {

class DropZone;
class Session;

/// The actions that become buttons.
struct StartActions {
    QList<QAction*> checkpoint; ///< The first is the main one.
    QList<QAction*> original;
    QList<QAction*> demos;
};

/// What the window shows before a checkpoint is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage(Session& session, const StartActions& actions);

    void showRecent(const QStringList& names);
    void showCachedModels(const std::vector<CachedModel>& models);
    /// Lights up the drop zone.
    void setDropping(bool dropping);

signals:
    void modelChosen(const QString& name);

private:
    QWidget* createList(QStandardItemModel* rows, const char* name, const QString& title);

    DropZone* m_dropZone;
    QStandardItemModel* m_recent;
    QStandardItemModel* m_cached;
};

} // namespace quantloupe
