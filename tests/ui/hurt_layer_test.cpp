#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"
#include "tests/ui/window_suite.h"
#include "ui/models/map_explorer.h"
#include "ui/models/roles.h"
#include "ui/plots/heatmap_plot.h"

#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QSpinBox>
#include <QTabBar>
#include <QToolButton>
#include <QTreeView>

#include <cmath>
#include <numeric>

using namespace quantloupe;
using namespace quantloupe::test;

/// The Tensor page's weighted error, channels and tools, against plain loops.
class HurtLayerTest : public WindowSuite {
    Q_OBJECT

    static constexpr int rows = 48;
    static constexpr int cols = 96;
    static constexpr int group = 32;
    static constexpr int loudInput = 70;
    static constexpr int largeOutput = 11;
    static constexpr const char* layer = "model.layers.0.mlp.down_proj.weight";

    /// A matrix with outputs as rows, and what int8:group32 makes of it.
    struct Truth {
        std::vector<float> original = gaussian(rows * cols, 1);
        std::vector<float> decoded;
        std::vector<float> inputs = std::vector<float>(cols, 0.5F);
        std::vector<float> outputs = std::vector<float>(rows, 2);

        Truth()
        {
            inputs[loudInput] = 450;
            outputs[3] = 3;
            original[(largeOutput * cols) + 2] = 25;
            for (auto first = original.begin(); first != original.end(); first += group) {
                const auto [least, most] = std::minmax_element(first, first + group);
                const float scale = std::max(-*least, *most) / 127;
                for (const float value : std::span(first, group))
                    decoded.push_back(std::nearbyint(value / scale) * scale);
            }
        }

        double weighted(int row, int col) const
        {
            const double error =
                static_cast<double>(decoded[(row * cols) + col]) - original[(row * cols) + col];
            return error * error * inputs[col] * outputs[row];
        }

        std::vector<double> sums(ChannelSide side) const
        {
            std::vector<double> found(side == ChannelSide::Input ? cols : rows);
            for (int at = 0; at < rows * cols; ++at)
                found[side == ChannelSide::Input ? at % cols : at / cols] += weighted(at / cols, at % cols);
            return found;
        }
    };

    HeatmapPlot* heatmap() const { return find<HeatmapPlot>("heatmap"); }
    const MapScene& scene() const { return heatmap()->scene(); }
    static bool isNear(double found, double expected)
    {
        return std::abs(found - expected) <= 1e-5 * expected;
    }

    void click(const char* name) const
    {
        auto* button = find<QAbstractButton>(name);
        QVERIFY2(button != nullptr && button->isVisible() && button->isEnabled(), name);
        QTest::mouseClick(button, Qt::LeftButton);
        settle();
    }

    void clickTab(const char* bar, auto tab) const
    {
        auto* tabs = find<QTabBar>(bar);
        QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(static_cast<int>(tab)).center());
        settle();
    }

    void openImportance(const std::string& name, const Shape& stack, const std::vector<float>& inputs,
                        const std::vector<float>& outputs) const
    {
        const auto shapeOf = [&](std::int64_t length) {
            return stack.empty() ? Shape{length} : Shape{stack[0], length};
        };
        writeModel("importance.safetensors", {floatTensor(name + ".in_sq", shapeOf(cols), inputs),
                                              floatTensor(name + ".out_sq", shapeOf(rows), outputs)});
        session().openImportance(m_scratch / "importance.safetensors");
        settle();
        QVERIFY2(session().importance(), qPrintable(errorText()));
    }

    void openWeightedLayer() const
    {
        open("layer.safetensors");
        openImportance(layer, {}, m_truth.inputs, m_truth.outputs);
    }

    void goTo(int row, int col) const
    {
        if (!find<QSpinBox>("goToRow")->isVisible())
            click("goTo");
        find<QSpinBox>("goToRow")->setValue(row);
        find<QSpinBox>("goToColumn")->setValue(col);
        click("goToElement");
    }

    /// The bytes that the readout names.
    std::string bytesAtOffset(const std::string& file) const
    {
        const auto match = QRegularExpression(QString::fromStdString(file) + R"(, bytes? (\d+)(?:–(\d+))?$)")
                               .match(textOf("elementOffset"));
        if (!match.hasMatch())
            return "not in: " + textOf("elementOffset").toStdString();
        const std::size_t first = match.captured(1).toULongLong();
        const std::size_t last = match.captured(match.lastCapturedIndex()).toULongLong();
        return readFile(m_scratch / file).substr(first, last - first + 1);
    }

    void verifyProfile(ChannelSide side) const
    {
        const std::vector<double> sums = m_truth.sums(side);
        const std::vector<double> bars = heatmap()->profileBars(side);
        const QRect map = heatmap()->mapArea();
        QCOMPARE(std::ssize(bars), side == ChannelSide::Input ? map.width() : map.height());
        const Rect window = side == ChannelSide::Input ? scene().window : scene().window.transposed();
        for (std::int64_t at = 0; at < window.cols; ++at) {
            const double expected = sums[window.col + at];
            QVERIFY(isNear(scene().channels->profile.of(side)[window.col + at].weightedError, expected));
            const double middle = bars[((2 * at) + 1) * std::ssize(bars) / (2 * window.cols)];
            QVERIFY(isNear(middle, expected / std::ranges::max(sums)));
        }
    }

    void verifyAgainstTruth(const QString& owner) const
    {
        QCOMPARE(scene().kind, MapKind::Weighted);
        QVERIFY(scene().overview && scene().channels);
        QCOMPARE(scene().overview->cells(), (Extent{rows, cols}));
        for (int at = 0; at < rows * cols; ++at)
            QVERIFY(isNear(scene().overview->cell(at / cols, at % cols).most,
                           m_truth.weighted(at / cols, at % cols)));
        verifyProfile(ChannelSide::Input);
        verifyProfile(ChannelSide::Output);
        const std::vector<double> sums = m_truth.sums(ChannelSide::Input);
        const double percent = 100 * sums[loudInput] / std::accumulate(sums.begin(), sums.end(), 0.0);
        QCOMPARE(textOf("hurtChannel"), QString("Input channel 70 has %1% of this %2's weighted error.")
                                            .arg(percent, 0, 'f', 1)
                                            .arg(owner));
    }

    Truth m_truth;

private slots:
    void initTestCase()
    {
        writeModel("layer.safetensors", {floatTensor(layer, {rows, cols}, m_truth.original)});
    }

    void init()
    {
        createWindow();
        m_window->showView("tensor");
        session().setSchemes(parseSchemes("int8:group32"));
    }

    void cleanup() { m_window.reset(); }

    void aLayerShowsItsPlantedChannel()
    {
        openWeightedLayer();
        verifyAgainstTruth("layer");
        click("showHurtChannel");
        QVERIFY(scene().zoomed() && covers(scene().window, {0, 0, 64, rows, group}));
        verifyProfile(ChannelSide::Input);
        const Element selected = scene().selected.value_or(Element{});
        QCOMPARE(selected.col, loudInput);
        for (int row = 0; row < rows; ++row)
            QVERIFY(m_truth.weighted(row, loudInput) <=
                    m_truth.weighted(static_cast<int>(selected.row), loudInput));
    }

    void aTransposedLayerHasTheSameChannels()
    {
        std::vector<float> stored(rows * cols);
        for (int at = 0; at < rows * cols; ++at)
            stored[(at % cols * rows) + (at / cols)] = m_truth.original[at];
        writeModel("gpt2/model.safetensors", {floatTensor("h.0.mlp.c_proj.weight", {cols, rows}, stored)});
        writeFile(m_scratch / "gpt2/config.json", R"({"model_type": "gpt2"})");
        open("gpt2");
        openImportance("h.0.mlp.c_proj.weight", {}, m_truth.inputs, m_truth.outputs);
        VERIFY_CONTAINS(textOf("tensorFacts"), "transposed");
        verifyAgainstTruth("layer");
        goTo(largeOutput, 2);
        fs::copy(m_scratch / "gpt2/model.safetensors", m_scratch / "model.safetensors");
        QCOMPARE(bytesAtOffset("model.safetensors"), bytesOf(std::vector{25.0F}));
    }

    void anExpertHasItsOwnImportance()
    {
        const auto after = [](std::vector<float> first, const std::vector<float>& second) {
            first.insert(first.end(), second.begin(), second.end());
            return first;
        };
        writeModel("stack.safetensors", {floatTensor("experts.w", {2, rows, cols},
                                                     after(gaussian(rows * cols, 7), m_truth.original))});
        open("stack.safetensors");
        openImportance("experts.w", {2}, after(std::vector<float>(cols, 1), m_truth.inputs),
                       after(std::vector<float>(rows, 1), m_truth.outputs));
        find<QSpinBox>("expert")->setValue(0);
        settle();
        VERIFY_CONTAINS(textOf("hurtChannel"), "No channel stands out");
        find<QSpinBox>("expert")->setValue(1);
        settle();
        verifyAgainstTruth("expert");
        goTo(largeOutput, 2);
        QCOMPARE(bytesAtOffset("stack.safetensors"), bytesOf(std::vector{25.0F}));
    }

    void aCopyIsWeighedAgainstItsOriginal()
    {
        session().setSchemes(parseSchemes("fp8"));
        writeModel("copy.safetensors", {floatTensor(layer, {rows, cols}, m_truth.decoded)});
        open("copy.safetensors", "layer.safetensors");
        QCOMPARE(scene().colours, (ColourRange{0, 50}));
        openImportance(layer, {}, m_truth.inputs, m_truth.outputs);
        verifyAgainstTruth("layer");
        QCOMPARE(textOf("mapTitle"), "This copy's weighted error");
        const QAbstractItemModel* losses = find<QTreeView>("losses")->model();
        QCOMPARE(losses->index(0, 0).data(TagRole).toString(), "simulated");
        QVERIFY(!losses->index(1, 0).data(TagRole).isValid());
    }

    void theListSaysWhyAndLeadsToAChannel()
    {
        openWeightedLayer();
        clickTab("histograms", 2);
        auto* list = find<QTreeView>("channels");
        const QAbstractItemModel* model = list->model();
        QCOMPARE(model->index(0, 0).data().toString(), "Input channel 70");
        QCOMPARE(model->index(0, 2).data().toString(), "large activations (30×)");
        const QModelIndex outlier =
            model->match(model->index(0, 0), Qt::DisplayRole, "Output channel 11").value(0);
        VERIFY_CONTAINS(outlier.siblingAtColumn(2).data().toString(), "outlier weights");
        list->scrollTo(outlier);
        QTest::mouseClick(list->viewport(), Qt::LeftButton, {}, list->visualRect(outlier).center());
        settle();
        QVERIFY(scene().zoomed() && covers(scene().window, {0, largeOutput, 0, 1, cols}));
        QCOMPARE(scene().selected.value_or(Element{}).row, largeOutput);
    }

    void aClickOnAProfileLeadsToItsChannel()
    {
        openWeightedLayer();
        const QRect area = heatmap()->profileArea(ChannelSide::Input);
        const QPoint spike(area.left() + (area.width() * loudInput / cols) - 1, area.center().y());
        QTest::mouseClick(m_window->windowHandle(), Qt::LeftButton, {},
                          heatmap()->mapTo(m_window.get(), spike));
        settle();
        QCOMPARE(scene().selected.value_or(Element{}).col, loudInput);
    }

    void importanceAndActivationsComeFromRunningTheModel()
    {
        session().open("demo", layer);
        settle();
        clickTab("mapKinds", MapKind::Weighted);
        QVERIFY(!heatmap()->isVisible());
        QTest::mouseClick(find<QPushButton>("collectForMap"), Qt::LeftButton);
        QVERIFY(session().importanceKeeper().collecting());
        const TextOptions fewTokens{.tokens = 64, .context = 32};
        session().importanceKeeper().collect(fewTokens); // In place of the button's longer run.
        settle();
        QVERIFY2(heatmap()->isVisible(), qPrintable(errorText()));
        QCOMPARE(scene().kind, MapKind::Weighted);
        const double measured = session().detail()->analysis.results[0].errors.weightedNoise.value_or(0);
        QVERIFY(isNear(scene().channels->profile.weightedError, measured));

        clickTab("histograms", 2);
        QVERIFY(find<QPushButton>("measureActivations")->isVisible());
        Evaluator& evaluator = m_window->evaluator();
        evaluator.setOptions({.text = fewTokens});
        evaluator.run(evaluator.candidates());
        settle();
        const std::vector<ActivationRange>& ranges = evaluator.evaluation()->activations;
        const auto range = std::ranges::find(ranges, layer, &ActivationRange::tensor);
        QVERIFY(range != ranges.end());
        const auto shown = QRegularExpression("reach ([^ ]+),").match(textOf("layerActivations"));
        QVERIFY(std::abs((shown.captured(1).toDouble() / range->largest) - 1) < 0.01);
        QVERIFY(!find<QPushButton>("measureActivations")->isVisible());
    }

    void theReadoutGivesBitsZeroPointAndOffset()
    {
        std::string codes(128 * 128, '\x38');
        codes[(100 * 128) + 5] = '\xD6';
        writeModel("fp8.safetensors", {{"a.weight", "F8_E4M3", {128, 128}, codes},
                                       floatTensor("a.weight_scale_inv", {1, 1}, {2})});
        open("fp8.safetensors");
        goTo(100, 5);
        QCOMPARE(textOf("elementBits"), "bits 1 1010 110");
        QCOMPARE(bytesAtOffset("fp8.safetensors"), "\xD6");

        // A block of Q8_0 is an F16 scale and 32 codes.
        const auto block = [](char code) {
            return bytesOf(std::vector<std::uint16_t>{0x3C00}) + std::string(32, code);
        };
        const GgufArray blocks{"a.weight", {2, 64}, 8, block(1) + block(2) + block(3) + block(4)};
        writeFile(m_scratch / "blocks.gguf", ggufBytes({}, {blocks}));
        open("blocks.gguf");
        goTo(1, 31);
        QCOMPARE(bytesAtOffset("blocks.gguf"), block(3));

        // From -3 to 12 in 15 steps, so the scale is 1 and the zero point 3.
        session().setSchemes(parseSchemes("int4:channel:asym"));
        writeModel("row.safetensors", {floatTensor("w", {2, 4}, {0, 1, 2, 15, -3, 12, 2, 0})});
        open("row.safetensors");
        goTo(1, 2);
        VERIFY_CONTAINS(textOf("element"), "code 0x5  ·  zero point 3  ·  scale 1");
        QCOMPARE(textOf("elementBits"), "bits 0101");
    }

    void theSecondMapFollowsTheFirst()
    {
        openWeightedLayer();
        for (const QSize size : {QSize(1280, 1000), QSize(1280, 720)}) {
            m_window->resize(size);
            settle();
        }
        click("secondMap");
        const MapScene& second = find<HeatmapPlot>("secondHeatmap")->scene();
        QCOMPARE(second.overview->cell(largeOutput, 2).most, 25.0F);
        goTo(30, 40);
        QVERIFY(second.zoomed());
        QCOMPARE(find<HeatmapPlot>("secondHeatmap")->mapArea().top(), heatmap()->mapArea().top());
        QCOMPARE(second.window, scene().window);
        find<HeatmapPlot>("secondHeatmap")->zoom(-1);
        settle();
        QCOMPARE(second.window, scene().window);

        QTest::keyClick(find<QComboBox>("secondMapKind"), Qt::Key_Down);
        session().addScheme("int4:channel");
        settle();
        QCOMPARE(textOf("secondMapTitle"), "Decoded under int4:channel");
        QCOMPARE(textOf("mapTitle"), "Weighted error under int4:channel");
        QVERIFY(second.overview);
        click("secondMap");
        QVERIFY(find<HeatmapPlot>("secondHeatmap") == nullptr);
    }

    void aTypedColourRangeIsUsedOrRefused()
    {
        open("layer.safetensors");
        click("colourRange");
        const auto type = [this](const char* name, const char* text) {
            find<QLineEdit>(name)->selectAll();
            QTest::keyClicks(find<QLineEdit>(name), text);
            QTest::keyClick(find<QLineEdit>(name), Qt::Key_Return);
            settle();
        };
        const ColourRange scales = scene().colours;
        for (const char* wrong : {"0", "1e9", "red", "nan"}) {
            type("colourLow", wrong);
            QVERIFY2(!textOf("colourRefusal").isEmpty(), wrong);
            QCOMPARE(scene().colours, scales);
        }
        clickTab("mapKinds", MapKind::Sqnr);
        type("colourLow", " 20,5");
        QCOMPARE(scene().colours, (ColourRange{20.5, 50}));
        click("fitColours");
        QCOMPARE(scene().colours.low, scene().overview->overall().least);
        click("resetColours");
        QCOMPARE(scene().colours, (ColourRange{0, 50}));
    }

    void backReturnsToTheTensorPlaceAndZoom()
    {
        writeModel("two.safetensors", {floatTensor("a.weight", {rows, cols}, m_truth.original),
                                       floatTensor("b.weight", {rows, cols}, m_truth.decoded)});
        session().open(m_scratch / "two.safetensors", "a.weight");
        settle();
        QVERIFY(!find<QToolButton>("mapBack")->isEnabled());
        goTo(30, 40);
        const Rect zoom = scene().window;
        session().selector().selectTensor(1);
        settle();
        goTo(2, 90);
        clickTab("mapKinds", MapKind::Error);

        click("mapBack");
        QCOMPARE(session().selectedTensor(), 1U);
        QCOMPARE(scene().window, zoom);
        click("mapBack");
        QCOMPARE(session().selectedTensor(), 0U);
        QCOMPARE(scene().window, zoom);
        QCOMPARE(scene().selected.value_or(Element{}).original, m_truth.original[(30 * cols) + 40]);
        click("mapBack");
        QVERIFY(!scene().zoomed() && !scene().selected && scene().kind == MapKind::Scales);
        QVERIFY(!find<QToolButton>("mapBack")->isEnabled());
    }

    void theLowerCardFoldsToLeaveTheMapItsRoom()
    {
        m_window->resize(1440, 900);
        open("layer.safetensors");
        const int shared = heatmap()->height();
        click("foldLowerCard");
        QVERIFY(!find<QTreeView>("losses")->isVisible() && heatmap()->height() > shared + 80);
        clickTab("histograms", 0);
        QVERIFY(find<QTreeView>("losses")->isVisible());
        QCOMPARE(heatmap()->height(), shared);
    }
};

QUANTLOUPE_SUITE(HurtLayerTest)
#include "hurt_layer_test.moc"
