#pragma once

#include "core/engine/hub_cache.h"

#include <QWidget>

class QLabel;
class QListWidget;

namespace quantloupe {

/// What the window shows before a checkpoint is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    /// Each action becomes a button; the first is the main one.
    explicit StartPage(const QList<QAction*>& ways);

    void showCachedModels(const std::vector<CachedModel>& models);

signals:
    void modelChosen(const QString& name);

private:
    QLabel* m_cacheHeading;
    QListWidget* m_cache;
};

} // namespace quantloupe
