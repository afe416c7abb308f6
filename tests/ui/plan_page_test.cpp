#include "core/planning/plan_file.h"
#include "tests/support/files.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"
#include "ui/main_window.h"
#include "ui/pages/plan_page.h"
#include "ui/plots/frontier_plot.h"
#include "ui/plots/layer_map_plot.h"
#include "ui/shell/write_dialog.h"
#include "ui/style/theme.h"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QPushButton>
#include <QScopeGuard>
#include <QTest>

using namespace quantloupe;
using namespace quantloupe::test;
/// Four equal layers, and two schemes of 4.25 and 8.25 bits: each bit of budget buys one layer 8 bits.
class PlanPageTest : public QObject {
    Q_OBJECT

    static constexpr int layers = 4;

    static std::string layerName(int layer)
    {
        return "model.layers." + std::to_string(layer) + ".mlp.down_proj.weight";
    }

    template <typename Widget>
    Widget* find(const char* name = nullptr) const
    {
        return m_window->findChild<Widget*>(name);
    }

    QString text(const char* label) const { return find<QLabel>(label)->text(); }
    Writer::State writeState() const { return find<WriteDialog>()->writer().state(); }

    /// The bits of each layer: "4844".
    QString planned() const
    {
        QString bits;
        for (const PlannedTensor& tensor : m_window->planning().plan()->tensors)
            bits += tensor.scheme.at(3);
        return bits;
    }

    void settle() const
    {
        QTRY_VERIFY_WITH_TIMEOUT(!m_window->busy(), 60000);
        QTest::qWait(20);
    }

    void type(const char* field, const QString& words) const
    {
        find<QLineEdit>(field)->selectAll();
        QTest::keyClicks(find<QLineEdit>(field), words);
        QTest::keyClick(find<QLineEdit>(field), Qt::Key_Return);
        settle();
    }

    void showPlan() const
    {
        m_window->showView("plan");
        type("planSchemes", "int4:group128,int8:channel");
        type("budget", "5.3");
    }

    void askToWrite(const char* action, const fs::path& output) const
    {
        find<QAction>(action)->trigger();
        find<QLineEdit>("writeOutput")->setText(output.c_str());
        QTRY_COMPARE(writeState(), Writer::State::Ready);
    }

    void proceedUntilDone() const
    {
        find<QPushButton>("writeProceed")->click();
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Done, 60000);
    }

    Scratch m_scratch;
    std::unique_ptr<MainWindow> m_window;

private slots:
    void initTestCase()
    {
        std::vector<RawTensor> weights;
        std::vector<RawTensor> importance;
        for (int layer = 0; layer < layers; ++layer) {
            // Layer 1 has outliers, and the importance file cares for layer 3.
            std::vector<float> values = gaussian(std::int64_t{64} * 128, layer);
            for (std::size_t at = 0; layer == 1 && at < values.size(); at += 128)
                values[at] = 30;
            weights.push_back(floatTensor(layerName(layer), {64, 128}, values, DType::BF16));
            importance.push_back(
                floatTensor(layerName(layer) + ".in_sq", {128}, std::vector(128, layer == 3 ? 1e4F : 1.0F)));
            importance.push_back(floatTensor(layerName(layer) + ".out_sq", {64}, std::vector(64, 1.0F)));
        }
        writeFile(m_scratch / "model/model.safetensors", safetensorsBytes(weights));
        writeFile(m_scratch / "model/config.json", "{}");
        writeFile(m_scratch / "importance.safetensors", safetensorsBytes(importance));
    }

    void init()
    {
        m_window = std::make_unique<MainWindow>();
        m_window->resize(1280, 720);
        m_window->show();
        QVERIFY(QTest::qWaitForWindowActive(m_window.get()));
        m_window->session().open(m_scratch / "model");
        settle();
    }

    void cleanup() { m_window.reset(); }

    void measuresOnlyWhenShownAndCanBeCancelled()
    {
        QCOMPARE(m_window->planning().state(), Planning::State::None);
        QVERIFY(m_window->minimumSizeHint().width() <= 1280);
        m_window->showView("plan");
        QCOMPARE(m_window->planning().state(), Planning::State::Measuring);
        find<QPushButton>("planCancel")->click();
        settle();
        VERIFY_CONTAINS(text("planActivity"), "no plan");
        find<QPushButton>("planCancel")->click();
        settle();
        QCOMPARE(find<QLineEdit>("budget")->text(), "4.5 bits");
        QVERIFY(m_window->planning().plan()->bitsPerWeight <= 4.5);
    }

    void followsTheBudget()
    {
        showPlan();
        QCOMPARE(planned(), "4844");
        VERIFY_CONTAINS(text("planVerdict"), "5.250 bits per weight");
        VERIFY_CONTAINS(text("planVerdict"),
                        "less than with the best single scheme that fits, int4:group128");

        auto* frontier = find<FrontierPlot>();
        const auto at = [&](double bits) {
            return frontier->mapTo(m_window.get(), frontier->positionOf(bits));
        };
        QTest::mousePress(m_window->windowHandle(), Qt::LeftButton, {}, at(5.3));
        QTest::mouseMove(m_window->windowHandle(), at(7.6));
        QTest::mouseRelease(m_window->windowHandle(), Qt::LeftButton, {}, at(7.6));
        settle();
        QCOMPARE(planned().count('8'), 3);
        for (int press = 0; press < 50; ++press)
            QTest::keyClick(frontier, Qt::Key_Left);
        settle();
        QCOMPARE(find<QLineEdit>("budget")->text(), "4.25 bits");
        QCOMPARE(planned(), "4444");

        type("budget", "30 kB");
        QVERIFY(m_window->planning().plan()->bytes <= 30000);
        QVERIFY(planned().contains('8'));
        QCOMPARE(find<QLineEdit>("budget")->text(), "30 kB");
        VERIFY_CONTAINS(text("planVerdict"), " kB.");
        find<PlanPage>()->findChild<QAction*>("copyCommand")->trigger();
        VERIFY_CONTAINS(QApplication::clipboard()->text(),
                        "model --size 30000 --scheme int4:group128,int8:channel");

        type("budget", "2");
        VERIFY_CONTAINS(text("planVerdict"), "4.25");
        QVERIFY(!find<QAction>("quantizePlan")->isEnabled());
        type("budget", "lots");
        QVERIFY(find<QFrame>("errorBanner")->isVisible());
    }

    void pinsACell()
    {
        showPlan();
        auto* map = find<LayerMapPlot>("planMap");
        const auto colourOf = [&](std::size_t cell) {
            return map->grab().toImage().pixelColor(map->rectOf(cell).bottomLeft() + QPoint(4, -4)).rgb();
        };
        QCOMPARE(colourOf(0), theme().plannedScheme(0).rgb());
        QCOMPARE(colourOf(1), theme().plannedScheme(100).rgb());
        QTest::mouseClick(m_window->windowHandle(), Qt::LeftButton, {},
                          map->mapTo(m_window.get(), map->rectOf(0).center()));
        QCOMPARE(find<QMenu>("pinMenu")->actions().at(1)->text(), "Pin int8:channel");
        find<QMenu>("pinMenu")->actions().at(1)->trigger();
        find<QMenu>("pinMenu")->close();
        settle();
        QCOMPARE(planned(), "8444");
        QCOMPARE(colourOf(0), theme().plannedScheme(100).rgb());

        find<QAction>("savePlan")->trigger();
        find<QLineEdit>("fileNameEdit")->setText((m_scratch / "plan.json").c_str());
        QTest::keyClick(find<QLineEdit>("fileNameEdit"), Qt::Key_Return);
        QTRY_VERIFY(fs::exists(m_scratch / "plan.json"));
        QCOMPARE(readPlan(m_scratch / "plan.json").tensors.at(0).scheme, "int8:channel");

        QCOMPARE(find<QPushButton>("clearPins")->text(), "Clear 1 pin");
        find<QPushButton>("clearPins")->click();
        settle();
        QCOMPARE(planned(), "4844");
    }

    void weighsByImportance()
    {
        showPlan();
        m_window->session().openImportance(m_scratch / "importance.safetensors");
        settle();
        QCOMPARE(planned(), "4448");
        m_window->showView("overview");
        find<QComboBox>("overviewMetric")->setCurrentText("Weighted error");
        settle();
        VERIFY_CONTAINS(text("overviewSummary"), "worst is model.layers.3.");

        m_window->session().closeImportance();
        m_window->showView("plan");
        settle();
        QCOMPARE(planned(), "4844");
    }

    void quantizesWithThePlanAndBack()
    {
        showPlan();
        const std::uint64_t promised = m_window->planning().plan()->bytes;
        askToWrite("quantizePlan", m_scratch / "planned");
        VERIFY_CONTAINS(text("writeSummary"), "4 of 4 tensors");
        QVERIFY(!fs::exists(m_scratch / "planned"));
        proceedUntilDone();
        VERIFY_CONTAINS(text("writeSummary"), " dB");
        std::uint64_t bytes = 0;
        for (const auto& file : fs::directory_iterator(m_scratch / "planned"))
            bytes += file.file_size();
        QCOMPARE(bytes, promised);

        find<QPushButton>("writeProceed")->click();
        settle();
        QCOMPARE(m_window->session().originalName(), (m_scratch / "model").string());
        QVERIFY(m_window->session().checkpoint()->find(layerName(0))->info().quantized);
        askToWrite("dequantize", m_scratch / "plain");
        proceedUntilDone();
        QCOMPARE(readSafetensors(m_scratch / "plain/model.safetensors").at(layerName(0)).dtype, "BF16");
    }

    void refusesBeforeWritingAndAsksBeforeReplacing()
    {
        writeFile(m_scratch / "taken/notes.txt", "mine");
        askToWrite("quantize", m_scratch / "taken");
        find<QComboBox>("writeScheme")->setCurrentText("nf4");
        QTRY_COMPARE(writeState(), Writer::State::Refused);
        VERIFY_CONTAINS(text("writeRefusal"), "nf4");
        QVERIFY(!find<QPushButton>("writeProceed")->isEnabled());
        find<QComboBox>("writeScheme")->setCurrentText("int8:channel");
        find<QLineEdit>("writeOutput")->setText((m_scratch / "model").c_str());
        QTRY_COMPARE(writeState(), Writer::State::Refused);
        VERIFY_CONTAINS(text("writeRefusal"), "holds the input");

        find<QLineEdit>("writeOutput")->setText((m_scratch / "taken").c_str());
        QTRY_COMPARE(writeState(), Writer::State::Ready);
        find<QPushButton>("writeProceed")->click();
        QCOMPARE(writeState(), Writer::State::Ready);
        find<QPushButton>("replace")->click();
        QTRY_COMPARE(writeState(), Writer::State::Done);
        QCOMPARE(readFile(m_scratch / "taken/notes.txt"), "mine");
    }

    void writesAGgufAsAFile()
    {
        writeFile(m_scratch / "f32.gguf",
                  ggufBytes({}, {{"a.weight", {4, 32}, 0, bytesOf(gaussian(128, 1))}}));
        writeFile(m_scratch / "f32-q8-0.gguf", "old");
        m_window->session().open(m_scratch / "f32.gguf");
        settle();
        find<QAction>("quantize")->trigger();
        find<QComboBox>("writeScheme")->setCurrentText("q8_0");
        QTRY_COMPARE(writeState(), Writer::State::Ready);
        VERIFY_CONTAINS(text("writeSummary"), "The file exists");
        find<QPushButton>("writeProceed")->click();
        find<QPushButton>("replace")->click();
        QTRY_COMPARE(writeState(), Writer::State::Done);
        QCOMPARE(Checkpoint::open(m_scratch / "f32-q8-0.gguf")->tensors.front()->info().dtype, "Q8_0");
    }

    void suggestsNoOutputInTheHuggingFaceCache()
    {
        const QByteArray usualCache = qgetenv("HF_HUB_CACHE");
        const auto restore = qScopeGuard([&] { qputenv("HF_HUB_CACHE", usualCache); });
        qputenv("HF_HUB_CACHE", (m_scratch / "hub").c_str());
        const fs::path snapshot = m_scratch / "hub/models--Acme--Tiny/snapshots/abc";
        writeFile(snapshot / "model.safetensors",
                  safetensorsBytes({floatTensor("a.weight", {4, 32}, gaussian(128, 1))}));
        m_window->session().open(snapshot);
        settle();
        find<QAction>("dequantize")->trigger();
        QCOMPARE(QFileInfo(find<QLineEdit>("writeOutput")->text()).path(), QDir::currentPath());
    }

    void stopsAWrite()
    {
        m_window->session().open("demo");
        QTRY_VERIFY(!m_window->session().opening());
        m_window->session().cancel();
        askToWrite("quantize", m_scratch / "stopped");
        find<QPushButton>("writeProceed")->click();
        find<QPushButton>("writeCancel")->click();
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Stopped, 60000);
        VERIFY_CONTAINS(text("writeSummary"), "resumes");
        QVERIFY(!fs::exists(m_scratch / "stopped"));

        find<QPushButton>("writeProceed")->click();
        QCOMPARE(writeState(), Writer::State::Writing);
        m_window->close();
        find<QPushButton>("stopJob")->click();
        m_window.reset();
        QVERIFY(!fs::exists(m_scratch / "stopped"));
    }
};

QUANTLOUPE_SUITE(PlanPageTest)
#include "plan_page_test.moc"
