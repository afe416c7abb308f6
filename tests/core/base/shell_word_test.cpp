#include "core/base/shell_word.h"

#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

class ShellWordTest : public QObject {
    Q_OBJECT

private slots:
    void windowsWordsStayText_data()
    {
        QTest::addColumn<QString>("word");
        QTest::addColumn<QString>("quoted");
        QTest::newRow("a plain path") << R"(C:\models\a-1.gguf)" << R"(C:\models\a-1.gguf)";
        QTest::newRow("a space") << R"(C:\my models\)" << R"("C:\my models/")";
        QTest::newRow("a list to PowerShell") << "fp8,nvfp4" << R"("fp8,nvfp4")";
        QTest::newRow("separators") << "a&b;c'd" << R"("a&b;c'd")";
        QTest::newRow("a variable to cmd") << "%PATH%!" << "'%PATH%!'";
        QTest::newRow("a command to PowerShell") << "$(calc)'&calc" << "'$(calc)''?calc'";
        QTest::newRow("quotes") << "a\"\u201D\n;calc" << R"("a???;calc")";
    }

    void windowsWordsStayText()
    {
        QFETCH(const QString, word);
        QFETCH(const QString, quoted);
        const std::string found = shellWord(word.toStdString(), ShellKind::Windows);
        QCOMPARE(QString::fromStdString(found), quoted);
        QVERIFY(runsOnlyQuantloupe("quantloupe inspect " + found, ShellKind::Windows));
    }

    void aLineFromAnotherSystemMustBeSafeOnThisOne()
    {
        for (const ShellKind shell : {ShellKind::Posix, ShellKind::Windows})
            QVERIFY(runsOnlyQuantloupe(R"(quantloupe inspect 'a b' "c d")", shell));
        for (const std::string word : {"a';calc;'", "a&calc", "a\u2019;calc;\u2019"}) {
            const std::string line = "quantloupe inspect " + shellWord(word, ShellKind::Posix);
            QVERIFY(runsOnlyQuantloupe(line, ShellKind::Posix));
            QVERIFY2(!runsOnlyQuantloupe(line, ShellKind::Windows), line.c_str());
        }
        QVERIFY(!runsOnlyQuantloupe(R"-(quantloupe inspect "$(calc)")-", ShellKind::Posix));
    }
};

QUANTLOUPE_SUITE(ShellWordTest)
#include "shell_word_test.moc"
