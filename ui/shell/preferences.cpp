#include "ui/shell/preferences.h"

#include "ui/style/theme.h"

#include <QFileInfo>
#include <QSettings>
#include <QStandardPaths>

namespace quantloupe {

Preferences::Preferences(QSettings* store)
    : m_store(store != nullptr && store->value("format").toInt() <= format ? store : nullptr)
{
}

QString Preferences::theme() const
{
    const QString name = get("theme").toString();
    return themeNames().contains(name) ? name : themeNames().front();
}

void Preferences::addRecent(const QString& name)
{
    const QFileInfo file(name);
    QString lasting = file.exists() ? file.absoluteFilePath() : name;
    if (lasting.size() > 1 && lasting.endsWith('/'))
        lasting.chop(1);
    QStringList names = recent();
    names.removeAll(lasting);
    names.prepend(lasting);
    set("recent", names.mid(0, mostRecent));
}

fs::path Preferences::importanceFolder() const
{
    const QString cache = QStandardPaths::writableLocation(QStandardPaths::GenericCacheLocation);
    if (m_store == nullptr || cache.isEmpty())
        return {};
    return QFile::encodeName(cache + "/quantloupe/importance").toStdString();
}

void Preferences::setLayout(const QByteArray& geometry, const QByteArray& splitter)
{
    set("window/geometry", geometry);
    set("window/splitter", splitter);
}

QVariant Preferences::get(const QString& key) const
{
    return m_store != nullptr ? m_store->value(key) : m_unstored.value(key);
}

void Preferences::set(const QString& key, const QVariant& value)
{
    if (m_store == nullptr) {
        m_unstored[key] = value;
        return;
    }
    m_store->setValue("format", format);
    m_store->setValue(key, value);
}

} // namespace quantloupe
