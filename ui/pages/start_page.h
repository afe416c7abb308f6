#pragma once

#include "core/engine/hub_cache.h"

#include <QWidget>

class QFrame;
class QStandardItemModel;

namespace quantloupe {

/// What the window shows before a checkpoint is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    /// Each action becomes a button; the first is the main one.
    explicit StartPage(const QList<QAction*>& ways);

    void showRecent(const QStringList& names);
    void showCachedModels(const std::vector<CachedModel>& models);
    /// Lights up the drop zone.
    void setDropping(bool dropping);

signals:
    void modelChosen(const QString& name);

private:
    QWidget* createList(QStandardItemModel* rows, const char* name, const QString& title);

    QFrame* m_dropZone;
    QStandardItemModel* m_recent;
    QStandardItemModel* m_cached;
};

} // namespace quantloupe
