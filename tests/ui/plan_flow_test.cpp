// From a plan to its measured KL, by clicks.

#include "core/jobs/plan_job.h"
#include "core/jobs/quantize_job.h"
#include "core/results/evaluation_verdict.h"
#include "tests/support/suite.h"
#include "tests/ui/window_suite.h"
#include "ui/models/budgets.h"
#include "ui/plots/frontier_plot.h"
#include "ui/shell/write_dialog.h"

#include <QAbstractItemView>
#include <QApplication>
#include <QCheckBox>
#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>

using namespace quantloupe;
using namespace quantloupe::test;

class PlanFlowTest : public WindowSuite {
    Q_OBJECT

    static constexpr int patience = 600'000;

    static TextOptions fewTokens() { return {.tokens = 128, .context = 32}; }

    const Planning& planning() const { return m_window->planning(); }
    Writer::State writeState() const { return find<WriteDialog>()->writer().state(); }
    void waitUntilIdle() const { QTRY_VERIFY_WITH_TIMEOUT(!m_window->busy(), patience); }

    void click(const char* name) const
    {
        auto* button = find<QAbstractButton>(name);
        QVERIFY2(button->isVisible() && button->isEnabled(), name);
        QTest::mouseClick(button, Qt::LeftButton);
    }

    void pick(const char* name, const QString& text) const
    {
        auto* box = find<QComboBox>(name);
        QTest::mouseClick(box, Qt::LeftButton);
        QAbstractItemView* list = box->view();
        const QModelIndex item = list->model()->index(box->findText(text), 0);
        // Qt ignores a release that comes at once after the list opens, unless the mouse has moved.
        QTest::qWait(QApplication::doubleClickInterval() + 50);
        QTest::mouseClick(list->viewport(), Qt::LeftButton, {}, list->visualRect(item).center());
        QCOMPARE(box->currentText(), text);
    }

    void pickFromMenu(const char* button, const QString& text) const
    {
        click(button);
        auto* menu = find<QPushButton>(button)->findChild<QMenu*>();
        const QList<QAction*> actions = menu->actions();
        const auto found = std::ranges::find(actions, text, &QAction::text);
        QVERIFY2(found != actions.end(), qPrintable(text));
        QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(*found).center());
    }

    void type(const char* field, const QString& words) const
    {
        find<QLineEdit>(field)->selectAll();
        QTest::keyClicks(find<QLineEdit>(field), words);
        QTest::keyClick(find<QLineEdit>(field), Qt::Key_Return);
    }

    void choosePlanFile(const char* button, const char* name) const
    {
        click(button);
        const std::unique_ptr<QFileDialog> dialog(find<QFileDialog>("planFileDialog"));
        emit dialog->fileSelected((m_scratch / name).c_str());
    }

    /// Stops the analysis, which these tests do not need.
    void openDemo() const
    {
        session().open("demo");
        QTRY_VERIFY_WITH_TIMEOUT(!session().opening() && !session().importanceKeeper().surveying(), patience);
        session().cancel();
    }

    void write(const char* output) const
    {
        click("quantizePlanButton");
        find<QLineEdit>("writeOutput")->setText((m_scratch / output).c_str());
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Ready, patience);
        click("writeProceed");
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Done, patience);
    }

    static QStringList schemesOf(const Plan& plan)
    {
        QStringList schemes;
        for (const PlannedTensor& tensor : plan.tensors)
            schemes << QString::fromStdString(tensor.name + '=' + tensor.scheme);
        return schemes;
    }

    void writeLayers(const std::string& folder, const char* module, const char* config) const
    {
        std::vector<RawTensor> weights;
        for (const unsigned layer : {0U, 1U, 2U, 3U}) {
            weights.push_back(floatTensor(QString(module).arg(layer).toStdString(), {64, 128},
                                          gaussian(8192, layer), DType::BF16));
        }
        writeModel(folder + "/model.safetensors", weights);
        writeFile(m_scratch / (folder + "/config.json"), config);
    }

    void planSmallModel() const
    {
        open("small");
        m_window->showView("plan");
        type("planSchemes", "int4:group128,int8:channel");
        type("budget", "5.3");
        settle();
    }

private slots:
    void initTestCase() { writeLayers("small", "model.layers.%1.mlp.down_proj.weight", "{}"); }
    void init() { createWindow(); }
    void cleanup() { m_window.reset(); }

    void aPlanIsWrittenAndMeasured()
    {
        openDemo();
        m_window->evaluator().setOptions({.text = fewTokens()});
        session().importanceKeeper().collect(fewTokens());
        QTRY_VERIFY_WITH_TIMEOUT(session().importance() != nullptr, patience);
        session().cancel();
        m_window->showView("plan");
        click("planMore");
        type("planSchemes", "q4_0,q8_0"); // They are the quickest to measure.
        click("planMore");
        pick("planTarget", "llama.cpp");
        QTRY_VERIFY_WITH_TIMEOUT(!planning().reaches().empty(), patience);
        pickFromMenu("budgetPresets", "6 MB");
        click("budgetMore");
        waitUntilIdle();
        QCOMPARE(find<QLineEdit>("budget")->text(), "6.1 MB");

        PlanJob job{.checkpoint = session().reference(), .budget = {Budget::Kind::Bytes, 6.1e6}};
        job.schemes = parseSchemes("q4_0,q8_0");
        job.importance.opened = session().importance();
        const Plan plan = runJob(job).plan;
        QCOMPARE(schemesOf(*planning().plan()), schemesOf(plan));

        write("demo.gguf");
        QVERIFY(find<QCheckBox>("writeMeasures")->isChecked());
        waitUntilIdle();
        QCOMPARE(fs::file_size(m_scratch / "demo.gguf"), plan.bytes);
        QVERIFY(plan.bytes <= 6'100'000);
        EvaluateJob proof{.original = {"demo"}, .text = fewTokens()};
        proof.copies.push_back({m_scratch / "demo.gguf"});
        const Divergence kl = runJob(proof).evaluation.results.at(0).kl.value_or(Divergence());
        QVERIFY(kl.mean > 0);
        const QString both =
            QString::fromStdString("Estimated KL " + klText(plan.error / 2) + ", measured " + meanKlText(kl));
        VERIFY_CONTAINS(textOf("writeProof"), both);
        VERIFY_CONTAINS(textOf("planProof"), both);
        QCOMPARE(find<FrontierPlot>()->measuredMarks().size(), 1U);
        QVERIFY(find<FrontierPlot>()->rect().contains(find<FrontierPlot>()->measuredMarks().at(0).toPoint()));

        // The plan is the original's, and outlives a look at the copy.
        const auto shown = planning().plan();
        click("writeProceed");
        QTRY_VERIFY_WITH_TIMEOUT(session().mode().showsRealError(), patience);
        session().cancel();
        m_window->showView("plan");
        QCOMPARE(planning().plan(), shown);
        VERIFY_CONTAINS(textOf("planProof"), both);

        choosePlanFile("savePlanButton", "demo.json");
        QuantizeJob again{.checkpoint = {"demo"}, .planFile = m_scratch / "demo.json"};
        again.writing.output = m_scratch / "again.gguf";
        runJob(again);
        QVERIFY(readFile(m_scratch / "again.gguf") == readFile(m_scratch / "demo.gguf"));
        QVERIFY(fs::exists(m_scratch / "demo.importance.safetensors"));
    }

    void aSizeThatOnlyAnotherRuntimeReachesOffersIt()
    {
        openDemo();
        m_window->showView("plan");
        VERIFY_CONTAINS(textOf("planBasis"), "a guess");
        click("planCollect");
        QVERIFY(session().importanceKeeper().collecting());
        VERIFY_CONTAINS(textOf("planActivity"), "waits");
        click("planCollect");
        QCOMPARE(planning().state(), Planning::State::Measuring);

        pick("planTarget", "vLLM");
        QTRY_VERIFY_WITH_TIMEOUT(!planning().reaches().empty(), patience);
        pickFromMenu("budgetPresets", "4 MB");
        QTRY_VERIFY_WITH_TIMEOUT(textOf("planVerdict").contains("No plan fits 4 MB: for vLLM"), patience);
        click("planSwitch");
        QCOMPARE(find<QComboBox>("planTarget")->currentText(), "llama.cpp");
        QVERIFY(!find<QPushButton>("planSwitch")->isVisible());
    }

    void layersThatAreStoredInputsFirstAreNamedAsTheReason()
    {
        writeLayers("gpt2", "h.%1.mlp.c_fc.weight", R"({"model_type": "gpt2"})");
        open("gpt2");
        m_window->showView("plan");
        settle();
        VERIFY_CONTAINS(textOf("planVerdict"), "stored inputs first");
        VERIFY_CONTAINS(textOf("planVerdict"), "try the runtime llama.cpp");
        QVERIFY(!find<QWidget>("errorBanner")->isVisible());
    }

    void sizesKeepTheirUnit()
    {
        for (const char* text : {"120 MB", "1500 MB", "114 MiB", "6.25 GB", "4.5 bits", "1234567 B"}) {
            const auto [budget, unit] = parseBudgetText(QString(text).remove(' ').toLower());
            QCOMPARE(budgetText(budget, unit.value_or(SizeUnit())), text);
        }
        QCOMPARE(sizeText(103'928'172, {}), "104 MB");
        QCOMPARE(sizeText(99'871'000, {}), "99.88 MB");
        QCOMPARE(steppedBudget({Budget::Kind::Bytes, 100e6}, {}, -1).limit, 99e6);
        QCOMPARE(steppedBudget({Budget::Kind::Bytes, 99.4e6}, {}, 1).limit, 100e6);
        QCOMPARE(std::ranges::count(roundSizesFrom(71'350'208, {}), 100e6), 1);
    }

    void aSavedPlanAndACopyGiveTheirChoices()
    {
        writeFile(m_scratch / "edited.json", R"({"tensors": [
            {"name": "model.layers.2.mlp.down_proj.weight", "scheme": "int8:channel"}]})");
        writeFile(m_scratch / "other.json", R"({"tensors": [{"name": "absent.weight", "scheme": "fp8"}]})");
        planSmallModel();
        const QStringList planned = schemesOf(*planning().plan());
        choosePlanFile("openPlanButton", "other.json");
        settle();
        VERIFY_CONTAINS(errorText(), "absent.weight");
        QCOMPARE(schemesOf(*planning().plan()), planned);

        choosePlanFile("openPlanButton", "edited.json");
        settle();
        VERIFY_CONTAINS(textOf("planVerdict"), "8.250 bits per weight");
        write("edited");
        QCOMPARE(planning().plan()->bytes, fs::file_size(m_scratch / "edited/model.safetensors") +
                                               fs::file_size(m_scratch / "edited/config.json"));
        settle();
        click("writeCancel");
        click("planFollowBudget");
        settle();
        QCOMPARE(schemesOf(*planning().plan()), planned);

        click("planMore");
        pickFromMenu("planLike", "edited");
        settle();
        const QStringList like = schemesOf(*planning().plan());
        QCOMPARE(like.filter("=keep").size(), 3);
        QCOMPARE(like.filter("layers.2.mlp.down_proj.weight=int8:channel").size(), 1);
    }

    void filtersAndRulesReachTheCopy()
    {
        planSmallModel();
        type("planExclude", "*.0.* *.1.*");
        settle();
        QCOMPARE(planning().plan()->tensors.size(), 2U);
        click("quantizePlanButton");
        find<QLineEdit>("writeOutput")->setText((m_scratch / "ruled").c_str());
        find<QLineEdit>("writeRules")->setText("*.3.*=keep");
        QTRY_COMPARE(writeState(), Writer::State::Ready);
        click("writeProceed");
        QTRY_COMPARE_WITH_TIMEOUT(writeState(), Writer::State::Done, patience);
        QString quantized;
        const auto copy = Checkpoint::open(m_scratch / "ruled");
        for (const auto& tensor : copy->tensors)
            quantized += tensor->info().quantized ? 'q' : '-';
        QCOMPARE(quantized, "--q-");
    }

    void refusalsNameFieldsAndNoOptions_data()
    {
        QTest::addColumn<QString>("scheme");
        QTest::addColumn<QString>("target");
        QTest::addColumn<QString>("layout");
        QTest::addColumn<QString>("exclude");
        QTest::addColumn<QString>("advice");
        QTest::newRow("mix") << "Q4_K_M" << "Any" << "" << "" << "The Plan page makes";
        QTest::newRow("type") << "iq2_xs" << "Any" << "" << "" << "the Plan page mixes";
        QTest::newRow("runtime") << "q4_k" << "vLLM" << "" << "" << "set Runtime to Any";
        QTest::newRow("layout") << "int8:channel" << "Any" << "fp8" << "" << "under More options";
        QTest::newRow("both") << "int8:channel" << "llama.cpp" << "fp8" << "" << "the usual Layout";
        QTest::newRow("pattern") << "int8:channel" << "Any" << "" << "absent" << "In Exclude, absent";
    }

    void refusalsNameFieldsAndNoOptions()
    {
        QFETCH(QString, scheme);
        QFETCH(QString, target);
        QFETCH(QString, layout);
        QFETCH(QString, exclude);
        QFETCH(QString, advice);
        open("small");
        find<QAction>("quantize")->trigger();
        find<QComboBox>("writeTarget")->setCurrentText(target);
        find<QComboBox>("writeScheme")->setCurrentText(scheme);
        find<QComboBox>("writeLayout")->setCurrentText(layout);
        find<QLineEdit>("writeExclude")->setText(exclude);
        QTRY_COMPARE(writeState(), Writer::State::Refused);
        const QString refusal = textOf("writeRefusal");
        VERIFY_CONTAINS(refusal, advice);
        QVERIFY2(!refusal.contains("--") && !refusal.contains("`quantloupe"), qPrintable(refusal));
    }
};

QUANTLOUPE_SUITE(PlanFlowTest)
#include "plan_flow_test.moc"
