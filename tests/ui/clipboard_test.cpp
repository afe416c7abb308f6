#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/report/saved_report.h"
#include "tests/support/suite.h"
#include "tests/ui/window_suite.h"
#include "ui/pages/findings_page.h"
#include "ui/pages/overview_page.h"
#include "ui/plots/layer_map_plot.h"

#include <QApplication>
#include <QClipboard>
#include <QProcess>
#include <QRegularExpression>
#include <QTreeView>

using namespace quantloupe;
using namespace quantloupe::test;

/// Whatever a name holds, what is copied of it stays text in a terminal.
class ClipboardTest : public WindowSuite {
    Q_OBJECT

    /// A terminal acts on these before a shell sees any quote, or they hide what a line says.
    static bool hasHiddenCharacters(const QString& text)
    {
        static const QRegularExpression hidden(R"([\p{C}\p{Zl}\p{Zp}\x{FFFD}])");
        return text.contains(hidden);
    }

    /// Runs the line with a stand-in for quantloupe, and returns the arguments that it got.
    QByteArrayList argumentsOf(const QString& line) const
    {
        QProcess shell;
        shell.setWorkingDirectory(m_scratch.path().c_str());
        shell.setProcessChannelMode(QProcess::MergedChannels);
        shell.start("bash", {"--norc"});
        shell.write("quantloupe() { printf '%s\\0' \"$@\"; }\n" + line.toUtf8() + '\n');
        shell.closeWriteChannel();
        shell.waitForFinished();
        QByteArrayList arguments = shell.readAll().split('\0');
        if (arguments.back().isEmpty())
            arguments.pop_back();
        return arguments;
    }

    static QString copiedBy(const QWidget* view, const char* action)
    {
        QApplication::clipboard()->clear();
        view->findChild<QAction*>(action)->trigger();
        return QApplication::clipboard()->text();
    }

    static void addAwkwardNames()
    {
        QTest::addColumn<QByteArray>("name");
        QTest::newRow("quotes") << QByteArray(R"(it's "$HOME" `echo x` !! \' \\)");
        QTest::newRow("newline") << QByteArray("a\necho ran\n");
        QTest::newRow("return and tab") << QByteArray("a\recho\tran");
        QTest::newRow("interrupt") << QByteArray("a\003echo ran\025\177");
        QTest::newRow("end of paste") << QByteArray("a\033[201~echo ran\302\233");
        QTest::newRow("glob") << QByteArray("w[0]*?{a,b}~");
        QTest::newRow("dash") << QByteArray("--force");
        QTest::newRow("direction") << QString(QChar(0x202E)).append("a").append(QChar(0x200F)).toUtf8();
        QTest::newRow("accents") << QByteArray("poids é 重み");
    }

private slots:
    void init() { createWindow(); }
    void cleanup() { m_window.reset(); }

    void aQuotedWordReachesTheProgramWhole_data()
    {
        addAwkwardNames();
        QTest::newRow("bad UTF-8") << QByteArray("a\377\303'b\355\240\200");
        QTest::newRow("empty") << QByteArray("");
        QByteArray everyByte;
        for (int byte = 1; byte < 256; ++byte)
            everyByte += static_cast<char>(byte);
        QTest::newRow("every byte") << everyByte;
    }

    void aQuotedWordReachesTheProgramWhole()
    {
        QFETCH(QByteArray, name);
        const QString word = QString::fromStdString(shellWord(name.toStdString()));
        QVERIFY2(!hasHiddenCharacters(word), word.toUtf8().toPercentEncoding());
        QCOMPARE(argumentsOf("quantloupe " + word + " end"), (QByteArrayList{name, "end"}));
    }

    void ordinaryWordsStayReadable()
    {
        QCOMPARE(shellWord("int4:group128,fp8"), "int4:group128,fp8");
        QCOMPARE(shellWord("mes modèles/重み"), "'mes modèles/重み'");
        QCOMPARE(shellWord(R"(w\[0])"), R"('w\[0]')");
        // Inside single quotes, fish takes \' and \\ for escapes.
        QCOMPARE(shellWord(R"(a\'b)"), R"('a'\\\''b')");
    }

    void aTensorsCommandSelectsThatTensor_data()
    {
        addAwkwardNames();
        QTest::newRow("NUL") << QByteArray("a\0b", 3);
    }

    void aTensorsCommandSelectsThatTensor()
    {
        QFETCH(QByteArray, name);
        writeModel("m.safetensors", {floatTensor(name.toStdString(), {8, 8}, gaussian(64, 1))});
        open("m.safetensors");
        const QString line = copiedBy(find<QLabel>("tensorName")->parentWidget(), "copyCommand");
        QVERIFY2(!hasHiddenCharacters(line), line.toUtf8().toPercentEncoding());
        const QByteArrayList arguments = argumentsOf(line);
        QCOMPARE(arguments.size(), 6);
        QCOMPARE(arguments[4], "--include");
        QVERIFY(!arguments[5].startsWith('-'));
        QVERIFY(matchesGlob(name.toStdString(), arguments[5].toStdString()));
        QVERIFY(!matchesGlob("w0xy{a,b}~", arguments[5].toStdString()));
    }

    void aFilesNameKeepsItsBytes()
    {
        const std::string name = "caf\351\n.safetensors";
        writeModel(name, {floatTensor("a.weight", {8, 8}, gaussian(64, 1))});
        open(name, name);
        fs::remove(m_scratch / name); // Qt cannot remove a file of this name.
        const QString line = copiedBy(find<FindingsPage>(), "copyCommand");
        QVERIFY2(!hasHiddenCharacters(line), line.toUtf8().toPercentEncoding());
        const QByteArray path = (m_scratch / name).c_str();
        QCOMPARE(argumentsOf(line), (QByteArrayList{"check", path, "compare", path, path}));
    }

    void aSavedCommandIsCopiedOnlyIfItRunsNothingElse_data()
    {
        QTest::addColumn<QString>("command");
        QTest::addColumn<bool>("copied");
        QTest::newRow("plain") << "quantloupe check model --fail-on=warning" << true;
        QTest::newRow("quoted") << R"(quantloupe check 'it'\''s; $x'$'\012')" << true;
        QTest::newRow("two") << "quantloupe check b; quantloupe compare a b" << true;
        QTest::newRow("comment") << "quantloupe plan m # and 1,200 pins set in the window" << true;
        QTest::newRow("another program") << "echo ran" << false;
        QTest::newRow("after ours") << "quantloupe check m; echo ran" << false;
        QTest::newRow("substitution") << "quantloupe check $(echo ran)" << false;
        QTest::newRow("second line") << "quantloupe check m\necho ran" << false;
        QTest::newRow("last newline") << "quantloupe check m\n" << false;
        QTest::newRow("quoted control") << "quantloupe check 'a\003echo ran'" << false;
    }

    void aSavedCommandIsCopiedOnlyIfItRunsNothingElse()
    {
        QFETCH(QString, command);
        QFETCH(bool, copied);
        fs::remove(m_scratch / "saved.h5");
        writeSavedReport({.version = "1", .command = command.toStdString(), .result = CheckResult{"m"}},
                         m_scratch / "saved.h5");
        open("saved.h5");
        QVERIFY(session().mode().storedReport());
        QCOMPARE(copiedBy(find<FindingsPage>(), "copyCommand"), copied ? command : QString());
    }

    void otherCopiesSpellOutControlCharacters()
    {
        std::vector<float> values = gaussian(64, 1);
        values[3] = std::nanf("");
        writeModel("m.safetensors", {floatTensor("a\033[201~\necho ran\r", {8, 8}, values)});
        open("m.safetensors");
        const QString spelled = R"(a\x1b[201~\x0aecho ran\x0d)";

        QTest::keySequence(find<QTreeView>("tensors"), QKeySequence::Copy);
        QCOMPARE(QApplication::clipboard()->text(), spelled);
        VERIFY_CONTAINS(copiedBy(find<OverviewPage>()->findChild<LayerMapPlot*>(), "copyCsv"), spelled);
        m_window->showView("findings");
        QVERIFY(!hasHiddenCharacters(copiedBy(find<FindingsPage>(), "copyIssue").remove('\n')));
        // The text of a label can be selected and copied.
        for (const QLabel* label : m_window->findChildren<QLabel*>()) {
            QVERIFY2(!label->text().contains("\necho") && !hasHiddenCharacters(label->text().remove('\n')),
                     label->text().toUtf8().toPercentEncoding());
        }
    }
};

QUANTLOUPE_SUITE(ClipboardTest)
#include "clipboard_test.moc"
