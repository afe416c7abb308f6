// The jobs that a new user comes for, with the mouse. The figures are held against the command line's JSON.

#include "core/base/text.h"
#include "core/results/evaluation_verdict.h"
#include "tests/support/suite.h"
#include "tests/ui/user_suite.h"
#include "ui/models/copies_model.h"
#include "ui/style/wording.h"

#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QSettings>

using namespace quantloupe;
using namespace quantloupe::test;

class FlowsTest : public UserSuite {
    Q_OBJECT

    static constexpr const char* text = " --tokens 256 --context 64";
    static TextOptions fewTokens() { return {.tokens = 256, .context = 64}; }

    static QString klTextOf(const nlohmann::json& result)
    {
        const Divergence kl{.mean = result["kl"]["mean"], .standardError = result["kl"]["standard_error"]};
        return meanKlText(kl).c_str();
    }

    QString selectedName() const
    {
        return session()
            .checkpoint()
            ->tensors.at(session().selectedTensor().value_or(0))
            ->info()
            .name.c_str();
    }

    /// The window keeps its importance under the scratch folder.
    void startAfresh()
    {
        m_window.reset();
        qputenv("XDG_CACHE_HOME", (m_scratch / "cache").c_str());
        m_window = std::make_unique<MainWindow>(Preferences(&m_settings));
        m_window->resize(1280, 720);
        m_window->show();
        clickButton("openDemo");
        m_window->evaluator().setOptions({.text = fewTokens()});
    }

    QSettings m_settings{(m_scratch / "settings.ini").c_str(), QSettings::IniFormat};

private slots:
    void init() { startAfresh(); }
    void cleanup() { m_window.reset(); }

    void findsTheLayerAndChannelThatInt4HurtsMost()
    {
        auto* chips = find<QTabBar>("schemes");
        QTest::mouseClick(chips, Qt::LeftButton, {}, chips->tabRect(2).center());
        clickButton("collectImportance");
        QVERIFY(visible<QWidget>("collectImportance") == nullptr);
        clickButton("showWorst");
        QCOMPARE(shownPage(), "tensor");

        const fs::path kept = session().importance()->path();
        const nlohmann::json analysis =
            commandJson(QString("analyze demo --scheme int4:group128 --importance %1").arg(kept.c_str()));
        const auto worst =
            *std::ranges::max_element(analysis["tensors"], {}, [](const nlohmann::json& tensor) {
                const nlohmann::json& result = tensor["results"][0];
                return result.contains("kept") ? 0 : result["weighted_error"].get<double>();
            });
        QCOMPARE(selectedName(), worst["name"].get<std::string>().c_str());
        VERIFY_CONTAINS(textOf("verdict"), selectedName());
        VERIFY_CONTAINS(textOf("hurtChannel"), "channel");

        // Another window finds what this one collected, until the user deletes it.
        startAfresh();
        QCOMPARE(session().importance()->path(), kept);
        QVERIFY(qobject_cast<QMenu*>(find<QAction>("closeImportance")->parent())->menuAction()->isEnabled());
        find<QAction>("closeImportance")->trigger();
        settle();
        QVERIFY(!fs::exists(kept));
        QVERIFY(visible<QWidget>("collectImportance"));
    }

    void picksTheBestOfThreeGgufs()
    {
        const QStringList names{"q4_0.gguf", "q5_0.gguf", "q8_0.gguf"};
        for (const QString& name : names)
            commandJson(QString("quantize demo --scheme %1 -o %2").arg(name.section('.', 0, 0), name));
        clickPage("copies");
        clickButton("addCopyFiles");
        chooseFiles({"."});
        clickButton("measureCopies");

        const nlohmann::json results = commandJson("evaluate demo " + names.join(' ') + text)["results"];
        for (int row = 0; row < names.size(); ++row) {
            const nlohmann::json total = commandJson("compare demo " + names[row])["totals"][0];
            QCOMPARE(cellOf("copies", row, CopiesModel::Kl), klTextOf(results[row]));
            QCOMPARE(cellOf("copies", row, CopiesModel::Size), bytesText(results[row]["bytes"]).c_str());
            QCOMPARE(cellOf("copies", row, CopiesModel::Sqnr), sqnrText(total["sqnr_db"]));
            QCOMPARE(cellOf("copies", row, CopiesModel::Verdict), "Sound");
        }
        QCOMPARE(textOf("recommendation"), "Take q8_0.gguf.");

        // One click goes from the copy's worst layer to its tiles, and the results stay.
        const QString layer = find<QPushButton>("copyWorstLayer")->text().section(' ', -1);
        clickButton("copyWorstLayer");
        QCOMPARE(shownPage(), "tensor");
        QCOMPARE(session().checkpoint()->title, "q8_0.gguf");
        QVERIFY2(selectedName().startsWith("blk." + layer + '.'), qPrintable(selectedName()));
        clickPage("copies");
        QCOMPARE(cellOf("copies", 0, CopiesModel::Kl), klTextOf(results[0]));
    }

    void makesACopyOfASizeAndSeesItsKl()
    {
        clickPage("plan");
        auto* runtime = find<QComboBox>("planTarget");
        runtime->setCurrentText("llama.cpp");
        settle();
        QTRY_VERIFY_WITH_TIMEOUT(!m_window->planning().reaches().empty(), 60000);
        clickButton("budgetPresets");
        auto* sizes = find<QPushButton>("budgetPresets")->findChild<QMenu*>();
        const QList<QAction*> actions = sizes->actions();
        const auto size = std::ranges::find(actions, "5 MB", &QAction::text);
        QVERIFY(size != actions.end());
        QTest::mouseClick(sizes, Qt::LeftButton, {}, sizes->actionGeometry(*size).center());
        settle();
        clickButton("quantizePlanButton");
        find<QLineEdit>("writeOutput")->setText((m_scratch / "planned.gguf").c_str());
        QTRY_VERIFY_WITH_TIMEOUT(find<QPushButton>("writeProceed")->isEnabled(), 60000);
        clickButton("writeProceed");
        QTRY_VERIFY_WITH_TIMEOUT(textOf("planProof").contains("±"), 60000);

        const nlohmann::json plan = commandJson("plan demo --size 5MB --target llama.cpp");
        QCOMPARE(fs::file_size(m_scratch / "planned.gguf"), plan["bytes"].get<std::uintmax_t>());
        VERIFY_CONTAINS(textOf("planProof"),
                        klTextOf(commandJson(QString("evaluate demo planned.gguf") + text)["results"][0]));
    }

    void runsTheModelWithOneClickAndExportsAReport()
    {
        clickPage("outputs");
        clickButton("runModel");
        const nlohmann::json expected = commandJson(QString("evaluate demo") + text);
        const nlohmann::json report = nlohmann::json::parse(exported("outputs.json").toStdString());
        QCOMPARE(report["results"].size(), 3U);
        QCOMPARE(report["results"].dump(), expected["results"].dump());
        VERIFY_CONTAINS(exported("outputs.html"), "int4:group128");
        QVERIFY(visible<QPushButton>("openReport"));

        const QString layer = find<QPushButton>("worstLayer")->text().section(' ', -1);
        clickButton("worstLayer");
        QCOMPARE(shownPage(), "tensor");
        QVERIFY2(selectedName().startsWith("model.layers." + layer + '.'),
                 qPrintable(layer + selectedName()));
    }

    void everyPageFitsASmallScreen()
    {
        session().open("demo-faulty", {}, "demo");
        for (const QString& view : MainWindow::viewNames()) {
            clickPage(view);
            QVERIFY2(m_window->size() == QSize(1280, 720), qPrintable(view));
        }
    }
};

QUANTLOUPE_SUITE(FlowsTest)
#include "flows_test.moc"
