// What the window's file dialogs may replace, once they have asked.

#include "tests/support/files.h"
#include "tests/support/suite.h"
#include "ui/main_window.h"
#include "ui/plots/plot_export.h"

#include <QAction>
#include <QFileDialog>
#include <QMessageBox>
#include <QTest>

using namespace quantloupe;
using namespace quantloupe::test;

class SavingTest : public QObject {
    Q_OBJECT

    static void settle(const MainWindow& window)
    {
        QCoreApplication::processEvents();
        QTRY_VERIFY_WITH_TIMEOUT(!window.busy(), 60000);
    }

private slots:
    void inputsAndWeightsAreNeverReplaced_data()
    {
        QTest::addColumn<bool>("isReport");
        QTest::newRow("report") << true;
        QTest::newRow("plot or plan") << false;
    }

    void inputsAndWeightsAreNeverReplaced()
    {
        QFETCH(bool, isReport);
        const Scratch folder;
        const std::string weights = safetensorsBytes({floatTensor("a.weight", {4, 128}, gaussian(512, 1))});
        const std::map<std::string, std::string> protectedFiles{{"copy/model.safetensors", weights},
                                                                {"copy/config.json", "{}"},
                                                                {"original/model.safetensors", weights},
                                                                {"original/README.md", "# quantloupe"},
                                                                {"other/weights.json", weights}};
        for (const auto& [name, bytes] : protectedFiles)
            writeFile(folder / name, bytes);
        writeFile(folder / "copy/mine.json", "mine");
        MainWindow window;
        window.show();
        window.session().open(folder / "copy", {}, folder / "original");
        settle(window);

        const auto saveAs = [&](const std::string& name) {
            if (isReport)
                window.findChild<QAction*>("exportReport")->trigger();
            else
                askWhereToSave(window.centralWidget(), "plan", "json", [] { return QByteArray("new"); });
            const std::unique_ptr<QFileDialog> dialog(window.findChild<QFileDialog*>());
            QVERIFY(dialog);
            emit dialog->fileSelected((folder / name).c_str());
            settle(window);
        };
        for (const auto& [name, bytes] : protectedFiles) {
            saveAs(name);
            QVERIFY2(readFile(folder / name) == bytes, name.c_str());
            const std::unique_ptr<QMessageBox> refusal(window.findChild<QMessageBox*>());
            QVERIFY(isReport || (refusal && refusal->text().contains("belongs to a checkpoint")));
        }
        saveAs("copy/mine.json");
        QVERIFY(readFile(folder / "copy/mine.json") != "mine");
    }
};

QUANTLOUPE_SUITE(SavingTest)
#include "saving_test.moc"
