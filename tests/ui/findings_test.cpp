#include "core/report/findings_markdown.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"
#include "ui/main_window.h"
#include "ui/models/roles.h"

#include <QAbstractItemModelTester>
#include <QApplication>
#include <QClipboard>
#include <QLabel>
#include <QPushButton>
#include <QTest>
#include <QTextDocument>
#include <QTreeView>

#include <cmath>

using namespace quantloupe;
using namespace quantloupe::test;

class FindingsTest : public QObject {
    Q_OBJECT

    template <typename Widget>
    Widget* find(const char* name) const
    {
        return m_window->findChild<Widget*>(name);
    }

    Session& session() const { return m_window->session(); }
    QString textOf(const char* label) const { return find<QLabel>(label)->text(); }
    void settle() const { QTRY_VERIFY_WITH_TIMEOUT(!m_window->busy(), 120000); }
    void press(Qt::Key key, Qt::KeyboardModifiers with = {}) const
    {
        QTest::keyClick(m_window->windowHandle(), key, with);
    }

    QString selected() const
    {
        return session().checkpoint()->tensors[session().selectedTensor().value()]->info().name.c_str();
    }

    QString copied(const char* action) const
    {
        find<QWidget>("findingsPage")->findChild<QAction*>(action)->trigger();
        return QApplication::clipboard()->text();
    }

    /// The code of the gravest finding for each tensor that has one.
    QMap<QString, QString> faults() const
    {
        QMap<QString, QString> codes;
        const FindingList& list = *m_window->checker().list();
        for (const auto& gravest : list.gravestOf) {
            if (gravest)
                codes[list.findings()[*gravest].tensor.value().c_str()] =
                    QString::fromUtf8(spellingOf(list.findings()[*gravest].code));
        }
        return codes;
    }

    void open(const std::string& name, const std::string& original = {}) const
    {
        session().open(name, {}, original);
        settle();
    }

    static RawTensor withNan(const char* name, const Shape& shape, std::size_t at)
    {
        std::vector<float> values = gaussian(elementCount(shape), 1, 0.02F);
        values.at(at) = std::nanf("");
        return floatTensor(name, shape, values);
    }

    static constexpr const char* markup = "<b>@x</b> `#1`.bias";
    static constexpr const char* stack = "a.experts.down_proj";

    Scratch m_scratch;
    std::string m_sound = m_scratch / "sound.safetensors";
    std::string m_faulty = m_scratch / "faulty.safetensors";
    std::unique_ptr<MainWindow> m_window;

private slots:
    void initTestCase()
    {
        const RawTensor fine = floatTensor("b.weight", {8, 8}, gaussian(64, 2, 0.02F));
        writeFile(m_sound, safetensorsBytes({fine}));
        writeFile(m_faulty, safetensorsBytes({withNan(stack, {3, 40, 130}, (((2 * 40) + 17) * 130) + 99),
                                              fine, withNan(markup, {8}, 3)}));
    }

    void init()
    {
        m_window = std::make_unique<MainWindow>();
        for (const char* view : {"findings", "tensors"})
            new QAbstractItemModelTester(find<QTreeView>(view)->model(), find<QTreeView>(view)->model());
        m_window->show();
        m_window->activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(m_window.get()));
    }

    void cleanup() { m_window.reset(); }

    void aSoundCheckpointIsCalmAndSaysWhatWasNotChecked()
    {
        open(m_faulty);
        open(m_sound);
        QVERIFY(!find<QPushButton>("alarm")->isVisible());
        QVERIFY(!find<QLabel>("findingsBadge"));
        press(Qt::Key_N);
        QVERIFY(find<QLabel>("noFindings")->isVisible());
        QVERIFY(find<QLabel>("notChecked")->isVisible());
        VERIFY_CONTAINS(textOf("notChecked").toLower(), "activations");
        VERIFY_CONTAINS(textOf("checkVerdict"), "No error");
    }

    void errorsShowOnEveryPage()
    {
        open(m_faulty);
        QCOMPARE(textOf("findingsBadge"), "2");
        QVERIFY(find<QPushButton>("alarm")->isVisible());
        VERIFY_CONTAINS(find<QPushButton>("alarm")->text(), "2 errors");
        // The bias is listed although vectors are skipped.
        const QAbstractItemModel* tree = find<QTreeView>("tensors")->model();
        QStringList marked;
        for (int row = 0; row < tree->rowCount(); ++row) {
            if (tree->index(row, 0).data(SeverityRole) == static_cast<int>(Severity::Error))
                marked << tree->index(row, 0).data().toString();
        }
        QCOMPARE(marked, (QStringList{markup, stack}));
    }

    void enterGoesToThePlaceInItsExpert()
    {
        open(m_faulty);
        press(Qt::Key_3);
        press(Qt::Key_N);
        QCOMPARE(textOf("findingTensor"), stack);
        QCOMPARE(textOf("findingPlace"), "expert 2, row 17, column 99");
        Rect requested;
        connect(&session(), &Session::placeRequested, this, [&](const Rect& place) { requested = place; });
        press(Qt::Key_Return);
        settle();
        QVERIFY(find<QLabel>("tensorName")->isVisible());
        QCOMPARE(selected(), stack);
        QCOMPARE(session().selection()->matrix, 2);
        QCOMPARE(requested, (Rect{2, 17, 99, 1, 1}));
    }

    void nStepsRoundFromAnyPage()
    {
        open(m_faulty);
        for (const char* tensor : {markup, stack, markup}) {
            press(Qt::Key_N);
            QCOMPARE(selected(), tensor);
            QVERIFY(find<QWidget>("openedFinding")->isVisible());
        }
        press(Qt::Key_N, Qt::ShiftModifier);
        QCOMPARE(selected(), stack);
        press(Qt::Key_J);
        QVERIFY(!find<QWidget>("openedFinding")->isVisible());
    }

    void aCancelledCheckSaysSoAndRunsAgain()
    {
        open(m_faulty);
        press(Qt::Key_3);
        find<QPushButton>("runCheck")->click();
        QCOMPARE(find<QPushButton>("runCheck")->text(), "Cancel");
        session().cancel();
        settle();
        VERIFY_CONTAINS(textOf("checkActivity"), "Stopped");
        find<QPushButton>("runCheck")->click();
        settle();
        VERIFY_CONTAINS(textOf("checkActivity"), "Checked 3 tensors");
        QCOMPARE(textOf("findingsBadge"), "2");
    }

    void anIssueNamesTheShardButNotItsFolder()
    {
        const fs::path folder = m_scratch / "my models";
        writeFile(folder / "one.safetensors", readFile(m_faulty));
        writeFile(folder / "two.safetensors", readFile(m_sound).substr(0, 20));
        writeFile(folder / "model.safetensors.index.json",
                  R"({"weight_map": {"b.weight": "one.safetensors", "c.weight": "two.safetensors"}})");
        open(folder);
        const QString issue = copied("copyIssue");
        VERIFY_CONTAINS(issue, "two.safetensors");
        VERIFY_CONTAINS(issue, "### Not checked");
        QVERIFY2(!issue.contains(m_scratch.path().c_str()), qPrintable(issue));
        QCOMPARE(copied("copyCommand"), "quantloupe check '" + QString(folder.c_str()) + "'");
    }

    void usersTextStaysTextInMarkdown()
    {
        for (const char* text :
             {markup, "1. [a](b) *c* ~~d~~ $e$ &amp; \\ |", "- ``", "# __f__ www.g.example :h:"}) {
            const std::vector<Finding> findings{
                {savedFindingCode("made-up"), Severity::Error, std::nullopt, text}};
            QTextDocument parsed;
            parsed.setMarkdown(findingsMarkdown(findings, {}).c_str());
            QCOMPARE(parsed.toPlainText().section('\n', 1), text);
            QVERIFY(!parsed.toHtml().contains("href"));
        }
    }

    void theFaultyDemoHidesTwoFaultsFromTheCheck()
    {
        open("demo-faulty");
        const QStringList seenAlone{
            "model.layers.2.mlp.up_proj.weight", "model.layers.3.mlp.gate_proj.weight",
            "model.layers.5.mlp.up_proj.weight", "model.layers.5.self_attn.v_proj.weight",
            "model.layers.6.mlp.down_proj.weight"};
        QCOMPARE(faults().keys(), seenAlone);
        QCOMPARE(faults().first(), "nan-code");

        session().openOriginal("demo");
        settle();
        QStringList all = seenAlone;
        all << "model.layers.4.self_attn.k_proj.weight" << "model.layers.7.self_attn.o_proj.weight";
        all.sort();
        QCOMPARE(faults().keys(), all);
        // Each fault is listed once, though check and comparison both find five of them.
        QCOMPARE(textOf("findingsBadge"), "7");
        VERIFY_CONTAINS(textOf("checkVerdict"), "7 errors and 1 warning.");
        QCOMPARE(copied("copyCommand"), "quantloupe check demo-faulty; quantloupe compare demo demo-faulty");

        session().closeOriginal();
        QTRY_COMPARE(faults().keys(), seenAlone);
    }
};

QUANTLOUPE_SUITE(FindingsTest)
#include "findings_test.moc"
