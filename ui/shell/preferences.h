#pragma once

#include "core/platform/file_system.h"

#include <QStringList>
#include <QVariant>

class QSettings;

namespace quantloupe {

/// What the window remembers between runs. Every release must read what earlier ones stored, so a key never
/// changes its meaning, and a store in a later format is neither read nor written.
class Preferences {
public:
    static constexpr int format = 1;
    static constexpr int mostRecent = 8;

    /// With no store, nothing outlives this object.
    explicit Preferences(QSettings* store = nullptr);

    /// One of themeNames().
    QString theme() const;
    void setTheme(const QString& name) { set("theme", name); }

    /// Names that Checkpoint::open() takes from any folder, the latest first.
    QStringList recent() const { return get("recent").toStringList(); }
    void addRecent(const QString& name);
    void clearRecent() { set("recent", QStringList()); }

    /// Where collected importance is kept. Empty without a store.
    fs::path importanceFolder() const;

    QByteArray geometry() const { return get("window/geometry").toByteArray(); }
    QByteArray splitter() const { return get("window/splitter").toByteArray(); }
    void setLayout(const QByteArray& geometry, const QByteArray& splitter);

private:
    QVariant get(const QString& key) const;
    void set(const QString& key, const QVariant& value);

    QSettings* m_store;
    QVariantMap m_unstored;
};

} // namespace quantloupe
