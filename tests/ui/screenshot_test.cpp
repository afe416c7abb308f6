#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QImage>
#include <QProcess>
#include <QTest>

using namespace quantloupe::test;

class ScreenshotTest : public QObject {
    Q_OBJECT

    /// Runs the program with no display, and returns its exit status.
    int run(const Scratch& folder, const QStringList& arguments, const QString& display = {})
    {
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "QT_SCALE_FACTOR"})
            environment.remove(name);
        if (!display.isEmpty())
            environment.insert("DISPLAY", display);
        QProcess process;
        process.setProcessEnvironment(environment);
        process.setWorkingDirectory(folder.path().c_str());
        process.start(QUANTLOUPE_GUI_PROGRAM, arguments);
        const bool ended = process.waitForFinished(120000) && process.exitStatus() == QProcess::NormalExit;
        m_errors = process.readAllStandardError();
        return ended ? process.exitCode() : -1;
    }

    QString m_errors;

private slots:
    void replacesAFileOnlyWithForce()
    {
        const Scratch folder;
        writeFile(folder / "a.png", "precious");
        QCOMPARE(run(folder, {"demo", "--screenshot", "a.png"}), 3);
        VERIFY_CONTAINS(m_errors, "--force");
        QCOMPARE(readFile(folder / "a.png"), "precious");

        QCOMPARE(run(folder, {"demo", "--screenshot", "a.png", "--force", "--view", "tensor"}), 0);
        const QImage image((folder / "a.png").c_str());
        QCOMPARE(image.size(), QSize(1440, 900));
        const QColor map = image.pixelColor(1000, 350);
        QVERIFY2(map.saturation() > 80, "The heatmap is not drawn.");
    }

    void aDisplayThatDoesNotOpenIsAnErrorAndNoCrash()
    {
        QCOMPARE(run(Scratch(), {"demo"}, "malformed"), 3);
        VERIFY_CONTAINS(m_errors, "The display cannot be opened");
    }

    void refuses_data()
    {
        QTest::addColumn<QString>("arguments");
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("message");
        QTest::newRow("no display") << "demo" << 3 << "no display";
        QTest::newRow("absent file") << "absent.safetensors --screenshot a.png" << 3 << "absent.safetensors";
        QTest::newRow("unwritable") << "demo --screenshot /dev/null/a.png" << 3 << "/dev/null";
        QTest::newRow("scheme") << "demo --scheme int9:tensor --screenshot a.png" << 2 << "int9";
        QTest::newRow("tensor") << "demo --tensor nope --screenshot a.png" << 2 << "nope";
        QTest::newRow("view") << "demo --view nope --screenshot a.png" << 2 << "hardware";
        QTest::newRow("not PNG") << "demo --screenshot a.jpg" << 2 << ".png";
        QTest::newRow("option") << "--nope" << 2 << "nope";
    }

    void refuses()
    {
        QFETCH(QString, arguments);
        QFETCH(int, status);
        QFETCH(QString, message);
        const Scratch folder;
        QCOMPARE(run(folder, arguments.split(' ')), status);
        VERIFY_CONTAINS(m_errors, message);
        QVERIFY(fs::is_empty(folder.path()));
    }
};

QUANTLOUPE_SUITE(ScreenshotTest)
#include "screenshot_test.moc"
