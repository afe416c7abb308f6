// The table of rules, the manual and the source name the same codes.

#include "core/results/finding_code.h"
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

QStringList spellings()
{
    QStringList codes;
    for (const FindingKind& kind : findingKinds())
        codes << QString::fromUtf8(kind.spelling);
    return codes;
}

QString wordsLackedBy(const QStringList& known, QStringList words)
{
    words.removeIf([&](const QString& word) { return known.contains(word); });
    words.removeDuplicates();
    return words.join(' ');
}

} // namespace

class FindingCodeTest : public QObject {
    Q_OBJECT

private slots:
    void rowsAreWhole()
    {
        QCOMPARE(spellings().removeDuplicates(), 0);
        const QRegularExpression spelling("^[a-z0-9]+(-[a-z0-9]+)*$");
        for (const FindingKind& kind : findingKinds()) {
            QVERIFY2(spelling.match(QString::fromUtf8(kind.spelling)).hasMatch() && !kind.title.empty() &&
                         kind.remedy.ends_with('.'),
                     std::string(kind.spelling).c_str());
        }
    }

    void theManualHasOneEntryForEachRow()
    {
        const QString manual = QString::fromStdString(readFile(QUANTLOUPE_SOURCE "/docs/findings.md"));
        QStringList entries = capturesIn(manual, "\n### `([^`]+)`");
        QCOMPARE(wordsLackedBy(entries, spellings()), "");
        QCOMPARE(wordsLackedBy(spellings(), entries), "");
        QCOMPARE(entries.removeDuplicates(), 0);
    }

    void aCodeOfALaterReleaseKeepsItsSpelling()
    {
        QCOMPARE(savedFindingCode("nan-code"), FindingCode::NanCode);
        const FindingCode later = savedFindingCode("from-a-later-release");
        QVERIFY(spellingOf(later) == "from-a-later-release" && kindOf(later).remedy.empty());
        QCOMPARE(savedFindingCode("from-a-later-release"), later);
        QVERIFY(savedFindingCode("another") != later);
        QVERIFY(!parseFindingCode("from-a-later-release") && !parseFindingCode("noise"));
    }
};

QUANTLOUPE_SUITE(FindingCodeTest)

} // namespace quantloupe::test

#include "finding_code_test.moc"
