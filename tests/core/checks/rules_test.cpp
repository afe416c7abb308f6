// The table of rules, the manual and the source name the same codes.

#include "core/checks/rule.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QTest>

namespace quantloupe::test {
namespace {

QStringList capturesIn(const QString& text, const QString& pattern)
{
    QStringList captures;
    for (const QRegularExpressionMatch& match : QRegularExpression(pattern).globalMatch(text))
        captures << match.captured(1);
    return captures;
}

QStringList codesOfRules()
{
    QStringList codes;
    for (const Rule& rule : rules())
        codes << QString::fromUtf8(rule.code);
    return codes;
}

QString sourceOutsideTheTable()
{
    std::string text;
    for (const char* folder : {"core", "app", "ui", "gpu"}) {
        const std::filesystem::path root = std::filesystem::path(QUANTLOUPE_SOURCE) / folder;
        for (const std::filesystem::path& file : std::filesystem::recursive_directory_iterator(root)) {
            if ((file.extension() == ".cpp" || file.extension() == ".h") && file.filename() != "rules.cpp")
                text += readFile(file);
        }
    }
    return QString::fromStdString(text);
}

QString wordsLackedBy(const QStringList& known, QStringList words)
{
    words.removeIf([&](const QString& word) { return known.contains(word); });
    words.removeDuplicates();
    return words.join(' ');
}

} // namespace

class RulesTest : public QObject {
    Q_OBJECT

private slots:
    void rowsAreWhole()
    {
        QCOMPARE(codesOfRules().removeDuplicates(), 0);
        const QRegularExpression spelling("^[a-z0-9]+(-[a-z0-9]+)*$");
        for (const Rule& rule : rules()) {
            QVERIFY2(spelling.match(QString::fromUtf8(rule.code)).hasMatch() && !rule.title.empty() &&
                         rule.remedy.ends_with('.'),
                     std::string(rule.code).c_str());
        }
    }

    void theManualHasOneEntryForEachRow()
    {
        const QString manual = QString::fromStdString(readFile(QUANTLOUPE_SOURCE "/docs/findings.md"));
        QStringList entries = capturesIn(manual, "\n### `([^`]+)`");
        QCOMPARE(wordsLackedBy(entries, codesOfRules()), "");
        QCOMPARE(wordsLackedBy(codesOfRules(), entries), "");
        QCOMPARE(entries.removeDuplicates(), 0);
    }

    void theSourceReportsExactlyTheCodesOfTheRows()
    {
        const QString source = sourceOutsideTheTable();
        // A code stands before its severity, after its designator, or in the refusal of a weight.
        const QStringList reported =
            capturesIn(source, "\"([a-z0-9-]+)\",\\s*(?:[^;,\"]*Severity::|severity\\b)") +
            capturesIn(source,
                       "(?:\\.code = |[mM]isfit\\w*[({]|addUnreadable\\([^;\"]*)\\s*\"([a-z0-9-]+)\"");
        QVERIFY(reported.contains("lone-shard") && reported.contains("missing-scale"));
        QCOMPARE(wordsLackedBy(codesOfRules(), reported), "");
        QCOMPARE(wordsLackedBy(capturesIn(source, "\"([a-z0-9-]+)\""), codesOfRules()), "");
    }
};

QUANTLOUPE_SUITE(RulesTest)

} // namespace quantloupe::test

#include "rules_test.moc"
