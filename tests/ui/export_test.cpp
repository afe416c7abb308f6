#include "core/report/saved_report.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"
#include "ui/main_window.h"
#include "ui/plots/heatmap_plot.h"

#include <QAction>
#include <QFileDialog>
#include <QLabel>
#include <QProcess>
#include <QStandardPaths>
#include <QTest>

using namespace quantloupe;
using namespace quantloupe::test;

class ExportTest : public QObject {
    Q_OBJECT

    static constexpr const char* hostile = "<b>x</b>&amp;\x1b[31m=1";

    Session& session() const { return m_window->session(); }
    QString textOf(const char* label) const { return m_window->findChild<QLabel*>(label)->text(); }
    QString error() const
    {
        return m_window->findChild<QWidget*>("errorBanner")->findChild<QLabel*>()->text();
    }

    void settle() const
    {
        QCoreApplication::processEvents();
        QTRY_VERIFY_WITH_TIMEOUT(!m_window->busy(), 60000);
    }

    void open(const std::string& name, const std::string& original = {}) const
    {
        session().open(name, {}, original);
        settle();
    }

    void exportTo(const char* name) const
    {
        m_window->findChild<QAction*>("exportReport")->trigger();
        const std::unique_ptr<QFileDialog> dialog(m_window->findChild<QFileDialog*>("exportDialog"));
        QVERIFY2(dialog, qPrintable(error()));
        emit dialog->fileSelected((m_scratch / name).c_str());
        settle();
    }

    Scratch m_scratch;
    std::unique_ptr<MainWindow> m_window;

private slots:
    void init()
    {
        m_window = std::make_unique<MainWindow>();
        m_window->show();
        std::vector<float> values = gaussian(256 * 256, 1);
        values[(200 * 256) + 3] = 448;
        writeFile(m_scratch / "model.safetensors",
                  safetensorsBytes({floatTensor("a.weight", {256, 256}, values),
                                    floatTensor("a.bias", {4}, {1, 2, 3, 4})}));
    }

    void cleanup() { m_window.reset(); }

    void aSavedAnalysisShowsTheDirectRunWithoutItsWeights()
    {
        session().setSchemes(parseSchemes("fp8,int8:channel"));
        open(m_scratch / "model.safetensors");
        const QString verdict = textOf("verdict");
        const double noise = session().detail()->analysis.results.at(1).errors.noise;
        exportTo("a.h5");
        VERIFY_CONTAINS(m_window->findChild<QWidget*>("exportBanner")->findChild<QLabel*>()->text(), "a.h5");
        QVERIFY(
            readSavedReport(m_scratch / "a.h5").command.starts_with("quantloupe analyze model.safetensors"));
        fs::remove(m_scratch / "model.safetensors");

        session().setSchemes(parseSchemes("int4:group32"));
        open(m_scratch / "a.h5");
        m_window->showView("tensor");
        QVERIFY(session().mode().storedReport());
        QCOMPARE(textOf("verdict"), verdict);
        QCOMPARE(session().detail()->analysis.results.at(1).errors.noise, noise);
        const TileMap* map = m_window->findChild<HeatmapPlot*>()->map();
        QVERIFY(map != nullptr);
        QCOMPARE(map->overall().most, 1.0F); // The outlier over FP8's largest value.
        QCOMPARE(map->peak().value_or(Rect{}).row, 128);
        QVERIFY(!m_window->findChild<QAction*>("quantize")->isEnabled());
        QVERIFY(!session().addScheme("int8:tensor"));
        VERIFY_CONTAINS(error(), "needs the weights");

        exportTo("again.json");
        VERIFY_CONTAINS(readFile(m_scratch / "again.json").c_str(), "int8:channel");
        open("demo");
        QCOMPARE(session().schemes().at(0).text, "int4:group32");
    }

    void eachPageExportsItsOwnResult()
    {
        open("demo-faulty", "demo");
        const QString verdict = textOf("verdict");
        exportTo("compare.h5");
        m_window->showView("findings");
        const std::size_t findings = m_window->checker().list()->findings().size();
        exportTo("check.h5");
        open("demo");
        m_window->showView("plan");
        settle();
        const std::uint64_t bytes = m_window->planning().plan()->bytes;
        exportTo("plan.h5");

        open(m_scratch / "compare.h5");
        QCOMPARE(textOf("verdict"), verdict);
        QVERIFY(session().detail()->savedSqnr);
        const auto isOfOriginal = [](const QLabel* label) { return label->text().startsWith("Original: "); };
        QVERIFY(std::ranges::any_of(m_window->findChildren<QLabel*>(), isOfOriginal));
        open(m_scratch / "check.h5");
        QVERIFY(findings > 0);
        QCOMPARE(m_window->checker().list()->findings().size(), findings);
        open(m_scratch / "plan.h5");
        QCOMPARE(m_window->planning().plan()->bytes, bytes);
    }

    void aDamagedFileLeavesWhatWasOpen()
    {
        open(m_scratch / "model.safetensors");
        exportTo("whole.h5");
        const std::string whole = readFile(m_scratch / "whole.h5");
        writeFile(m_scratch / "cut.h5", whole.substr(0, whole.size() / 2));
        open(m_scratch / "cut.h5");
        VERIFY_CONTAINS(error(), "cut.h5");
        QCOMPARE(session().checkpoint()->title, "model.safetensors");
    }

    void aPdfHasPagesAndKeepsNamesAsText()
    {
        Plan plan{.checkpoint = hostile};
        for (int index = 0; index < 620; ++index)
            plan.tensors.push_back({hostile + std::to_string(index), "fp8", 64, 64, 1});
        writeSavedReport(
            {.version = "1.2.3", .command = "quantloupe plan m", .device = "cpu", .result = plan},
            m_scratch / "long.h5");
        const QString pdf = (m_scratch / "long.pdf").c_str();
        QCOMPARE(
            QProcess::execute(QUANTLOUPE_GUI_PROGRAM, {(m_scratch / "long.h5").c_str(), "--report", pdf}), 0);
        QVERIFY(readFile(m_scratch / "long.pdf").starts_with("%PDF"));
        if (QStandardPaths::findExecutable("pdftotext").isEmpty())
            QSKIP("pdftotext is not installed.");
        QProcess reader;
        reader.start("pdftotext", {"-layout", pdf, "-"});
        QVERIFY(reader.waitForFinished());
        const QString text = reader.readAllStandardOutput();
        for (const char* part :
             {"<b>x</b>&amp;\\x1b[31m=1499", "Page 9", "120 more rows", "1.2.3", "not its accuracy"})
            VERIFY_CONTAINS(text, part);
        QVERIFY(text.count("Bits/weight") >= 9);
    }
};

QUANTLOUPE_SUITE(ExportTest)
#include "export_test.moc"
