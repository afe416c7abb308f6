#include "tests/support/suite.h"
#include "tests/ui/window_suite.h"
#include "ui/shell/write_dialog.h"

#include <QLineEdit>
#include <QMessageBox>
#include <QPushButton>

using namespace quantloupe;
using namespace quantloupe::test;

/// Nothing stops a write or an export without the user's word. A job counts as running until the event loop
/// delivers its end, so these tests do not depend on how long it takes.
class ClosingTest : public WindowSuite {
    Q_OBJECT

    Writer::State writeState() const { return find<WriteDialog>()->writer().state(); }
    QMessageBox* question() const { return find<QMessageBox>("stopQuestion"); }

    void startWrite(const char* output) const
    {
        find<QAction>("quantize")->trigger();
        find<QLineEdit>("writeOutput")->setText((m_scratch / output).c_str());
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Ready, 60000);
        find<QPushButton>("writeProceed")->click();
        QCOMPARE(writeState(), Writer::State::Writing);
    }

    void quit() const
    {
        for (QAction* action : m_window->findChildren<QAction*>()) {
            if (action->text() == "&Quit")
                action->trigger();
        }
    }

private slots:
    void initTestCase()
    {
        writeModel("model/model.safetensors",
                   {floatTensor("model.layers.0.mlp.down_proj.weight", {128, 128}, gaussian(16384, 1))});
        writeFile(m_scratch / "model/config.json", "{}");
        writeModel("other.safetensors", {floatTensor("b.weight", {8, 8}, gaussian(64, 2))});
    }

    void init()
    {
        createWindow();
        open("model");
    }

    void cleanup() { m_window.reset(); }

    void anIdleWindowClosesAtOnce()
    {
        find<QAction>("quantize")->trigger();
        QVERIFY(m_window->close());
    }

    void aWriteGoesOnUnlessTheUserStopsIt_data()
    {
        QTest::addColumn<QString>("way");
        for (const char* way : {"window", "quit", "dialog", "escape"})
            QTest::newRow(way) << way;
    }

    void aWriteGoesOnUnlessTheUserStopsIt()
    {
        QFETCH(QString, way);
        startWrite(qPrintable(way));
        if (way == "window")
            m_window->close();
        else if (way == "quit")
            quit();
        else if (way == "dialog")
            find<WriteDialog>()->close();
        else
            find<WriteDialog>()->reject();
        QVERIFY(question() != nullptr);
        QVERIFY(m_window->isVisible() && find<WriteDialog>()->isVisible());
        question()->defaultButton()->click();
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Done, 60000);
        QVERIFY(fs::exists(m_scratch / way.toStdString() / "model.safetensors"));
        QVERIFY(m_window->close());
    }

    void theUserMayStopAWriteAndQuit()
    {
        startWrite("stopped");
        m_window->close();
        m_window->close();
        QCOMPARE(m_window->findChildren<QMessageBox*>().size(), 1);
        find<QPushButton>("stopJob")->click();
        QCOMPARE(writeState(), Writer::State::Stopping);
        QVERIFY(!m_window->isVisible() && !find<WriteDialog>()->isVisible());
    }

    void quittingDuringAnExportAsks()
    {
        startExport("kept.json");
        quit();
        QVERIFY(m_window->isVisible() && question() != nullptr);
        // Once the export is done, there is nothing left to ask.
        QTRY_VERIFY_WITH_TIMEOUT(question() == nullptr, 60000);
        QVERIFY(m_window->isVisible() && fs::exists(m_scratch / "kept.json"));

        startExport("stopped.json");
        quit();
        find<QPushButton>("stopJob")->click();
        QVERIFY(!m_window->isVisible());
    }

    void openingAnotherCheckpointStopsNothing()
    {
        startWrite("finished");
        startExport("first.json");
        open("other.safetensors");
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Done, 60000);
        QCOMPARE(session().checkpoint()->title, "other.safetensors");
        QVERIFY(readSafetensors(m_scratch / "finished/model.safetensors")
                    .contains("model.layers.0.mlp.down_proj.weight"));
        VERIFY_CONTAINS(readFile(m_scratch / "first.json").c_str(), "down_proj");
    }
};

QUANTLOUPE_SUITE(ClosingTest)
#include "closing_test.moc"
