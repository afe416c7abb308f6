#include "core/analysis/analyze.h"
#include "core/compute/backends.h"
#include "core/compute/conformance.h"
#include "core/maps/quantize_window.h"
#include "core/scheduling/passes.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <mutex>
#include <numeric>

using namespace quantloupe;

namespace {

std::shared_ptr<const Checkpoint> openTensors(const test::Scratch& folder,
                                              const std::vector<test::RawTensor>& tensors)
{
    test::writeFile(folder / "model.safetensors", test::safetensorsBytes(tensors));
    return Checkpoint::open(folder.path());
}

Analysis analyzeWith(const Checkpoint& checkpoint, std::string_view schemes, int threads = 0)
{
    return analyze(checkpoint, {parseSchemes(schemes)}, {openBackend({"cpu"}), threads});
}

/// The whole matrix at once, with no panels.
std::vector<float> roundTripWhole(const std::vector<float>& values, Extent matrix, const Scheme& scheme)
{
    matrix = scheme.flattened ? Extent{1, matrix.area()} : matrix;
    const auto tileOf = [&](std::int64_t i) {
        return (i / matrix.cols / scheme.tile.rows * matrix.inTiles(scheme.tile).cols) +
               (i % matrix.cols / scheme.tile.cols);
    };
    Range all;
    std::vector<Range> ranges(matrix.inTiles(scheme.tile).area());
    for (std::int64_t i = 0; i < matrix.area(); ++i) {
        all.include(values[i]);
        ranges[tileOf(i)].include(values[i]);
    }
    std::vector<float> decoded(values.size());
    for (std::int64_t i = 0; i < matrix.area(); ++i) {
        const TileScale scale = tileScale(scheme.recipe, ranges[tileOf(i)], all);
        decoded[i] = decodeValue(scheme.recipe, scale, encodeValue(scheme.recipe, scale, values[i]));
    }
    return decoded;
}

} // namespace

class AnalyzeTest : public QObject {
    Q_OBJECT

private slots:
    void gaussianDataLosesThePublishedAmounts()
    {
        const test::Scratch folder;
        const auto model =
            openTensors(folder, {test::floatTensor("w", {1024, 1024}, test::gaussian(1 << 20, 1))});
        const auto totals = analyzeWith(*model, "fp8,e5m2:block128x128,nvfp4").totals();
        QVERIFY(std::abs(totals[0].errors.sqnrDb().value_or(0) - 31.56) < 0.05);
        QVERIFY(std::abs(totals[1].errors.sqnrDb().value_or(0) - 25.59) < 0.05);
        QVERIFY(std::abs(totals[2].errors.sqnrDb().value_or(0) - 20.43) < 0.05);
    }

    void aSmallCaseWorkedByHand()
    {
        const test::Scratch folder;
        const auto model =
            openTensors(folder, {test::floatTensor("w", {1, 6}, {7, 2.5F, -0.25F, 0, NAN, 3})});
        const Analysis analysis = analyzeWith(*model, "int4:channel");
        const ErrorStats& errors = analysis.tensors[0].results[0].errors;
        QCOMPARE(analysis.tensors[0].values.nonfinite, 1U);
        QCOMPARE(std::string(spellingOf(analysis.findings.at(0).code)), "nonfinite-input");
        QCOMPARE(errors.mse().value_or(0), (0.25 + 0.0625) / 5);
        QCOMPARE(errors.maxAbsError, 0.5);
        QCOMPARE(errors.flushed, 1U);
        const Histogram histogram = errors.histogram();
        QCOMPARE(histogram.edges.back(), 1.0);
        QCOMPARE(histogram.counts.front(), 3U);
        QVERIFY(histogram.counts.back() == 1 && histogram.counts.end()[-2] == 1);
    }

    void panelsDoNotShow_data()
    {
        QTest::addColumn<int>("rows");
        QTest::addColumn<int>("cols");
        QTest::addColumn<QString>("schemes");
        QTest::newRow("tall") << 1301 << 515
                              << "fp8,int8:tensor:asym,nvfp4,nf4,e4m3:block127x3,e5m2:unscaled";
        QTest::newRow("wider than a panel") << 1 << 4'200'001 << "int8:channel,nf4,int4:group100";
        QTest::newRow("tiles larger than a panel") << 130 << 33'001 << "fp8,int8:channel,int4:block129x33000";
    }

    void panelsDoNotShow()
    {
        QFETCH(int, rows);
        QFETCH(int, cols);
        QFETCH(QString, schemes);
        const Extent matrix{rows, cols};
        const std::vector<float> values = test::gaussian(matrix.area(), 2);
        const test::Scratch folder;
        const auto model = openTensors(folder, {test::floatTensor("w", {rows, cols}, values)});
        const Analysis analysis = analyzeWith(*model, schemes.toStdString());
        QCOMPARE(analysis.tensors[0].values.finite, values.size());
        for (std::size_t index = 0; index < analysis.schemes.size(); ++index) {
            const std::vector<float> decoded =
                roundTripWhole(values, matrix, parseScheme(analysis.schemes[index]));
            ErrorStats expected;
            for (std::size_t i = 0; i < values.size(); ++i)
                expected.add(values[i], decoded[i]);
            const ErrorStats& found = analysis.tensors[0].results[index].errors;
            QVERIFY2(found.octaves == expected.octaves, analysis.schemes[index].c_str());
            QCOMPARE(found.count, expected.count);
            QVERIFY(std::abs((found.noise / expected.noise) - 1) < 1e-6);
        }
    }

    void aWindowGetsTheScaleThatTheWholeTileChose()
    {
        const Extent matrix{700, 600};
        std::vector<float> values = test::gaussian(matrix.area(), 3);
        values.back() = 40;
        const test::Scratch folder;
        const auto model = openTensors(folder, {test::floatTensor("w", {matrix.rows, matrix.cols}, values)});
        const Scheme scheme = parseScheme("int4:tensor:asym:search");
        const TensorAnalysis analysis = analyzeWith(*model, "int4:tensor:asym," + scheme.text).tensors.at(0);
        QVERIFY(analysis.results[1].errors.noise < analysis.results[0].errors.noise / 2);

        for (const auto known : {std::optional<Range>(), std::optional(analysis.values.range())}) {
            TileScale scale;
            quantizeWindow(*model->tensors[0], scheme, {.window = {0, 3, 3, 1, 1}, .matrixRange = known},
                           {openBackend({"cpu"})},
                           [&](const QuantizedPiece& piece) { scale = piece.scales[0]; });
            ErrorStats errors;
            for (const float value : values)
                errors.add(value,
                           decodeValue(scheme.recipe, scale, encodeValue(scheme.recipe, scale, value)));
            QVERIFY(errors.octaves == analysis.results[1].errors.octaves);
        }
    }

    void panelsAreBoundedAndTheDefaultsShareOneRead()
    {
        for (const Shape& shape : {Shape{7168, 18432}, {2, 1LL << 36}, {1LL << 36, 3}, {1 << 20, 1 << 20}}) {
            std::vector<Scheme> schemes;
            for (const std::string& scheme : conformanceSchemes())
                schemes.push_back(parseScheme(scheme));
            for (const Pass& pass : planPasses({.shape = shape}, schemes))
                QVERIFY(pass.panel.area() > 0 && pass.panel.area() <= maxPanelElements);
        }
        QCOMPARE(planPasses({.shape = {7168, 18432}}, parseSchemes(defaultSchemes)).size(), 1U);
    }

    void threadsDoNotShow()
    {
        const auto demo = Checkpoint::open("demo");
        const Analysis one = analyzeWith(*demo, "fp8,int8:tensor", 1);
        const Analysis many = analyzeWith(*demo, "fp8,int8:tensor", 7);
        for (std::size_t scheme = 0; scheme < 2; ++scheme) {
            const ErrorStats a = one.totals()[scheme].errors;
            const ErrorStats b = many.totals()[scheme].errors;
            QVERIFY(a.noise == b.noise && a.signal == b.signal && a.product == b.product &&
                    a.octaves == b.octaves);
        }
    }

    void conv1dWeightsAndExpertsHaveTheirOwnViews()
    {
        // Each output has one magnitude, so scales by output lose nothing, and scales by input do.
        const test::Scratch folder;
        test::writeFile(folder / "config.json", R"({"model_type": "gpt2"})");
        const std::vector<float> values{127, 0.49609375F, -127, 0.49609375F};
        const auto model = openTensors(folder, {test::floatTensor("h.0.c_fc.weight", {2, 2}, values),
                                                test::floatTensor("mlp.experts.up", {4, 1, 1}, values),
                                                test::floatTensor("wte.weight", {2, 2}, values)});
        const Analysis analysis = analyzeWith(*model, "int8:channel,int8:tensor");
        QCOMPARE(analysis.tensors[0].results[0].errors.noise, 0.0);
        QCOMPARE(analysis.tensors[1].results[1].errors.noise, 0.0);
        QCOMPARE(analysis.tensors[2].results[0].errors.flushed, 2U);
    }

    void skipsWhatIsNoMatrix()
    {
        const test::Scratch folder;
        const auto model = openTensors(folder, {test::floatTensor("a", {}, {1}),
                                                test::floatTensor("b", {1}, {1}),
                                                test::floatTensor("c", {0, 3}, {}),
                                                {"d", "I8", {1, 2}, "xy"}});
        QStringList reasons;
        for (const SkippedTensor& tensor : analyzeWith(*model, "fp8").skipped)
            reasons << tensor.reason.c_str();
        QCOMPARE(reasons, (QStringList{"a scalar", "a vector", "empty", "integers"}));
    }

    void streamsResultsAndProgressAndStops()
    {
        const auto demo = Checkpoint::open("demo");
        std::vector<std::uint64_t> streamed;
        Progress last;
        const AnalysisRequest request{parseSchemes("nvfp4"), {}, [&](const TensorAnalysis& tensor) {
                                          streamed.push_back(tensor.results[0].errors.count -
                                                             tensor.results[0].elements);
                                      }};
        const Analysis analysis =
            analyze(*demo, request, {openBackend({"cpu"}), 1, {}, [&](Progress now) { last = now; }});
        QCOMPARE(streamed, std::vector<std::uint64_t>(analysis.tensors.size()));
        QCOMPARE(last.done, last.total);

        std::stop_source stop;
        const Execution stopping{openBackend({"cpu"}), 0, stop.get_token(),
                                 [&](Progress) { stop.request_stop(); }};
        QVERIFY_THROWS_EXCEPTION(Cancelled, analyze(*demo, request, stopping));
    }

    void aWindowHasTheCodesOfTheWholeMatrix()
    {
        const Extent matrix{700, 515};
        const std::vector<float> values = test::gaussian(matrix.area(), 3);
        const test::Scratch folder;
        const auto model = openTensors(folder, {test::floatTensor("w", {matrix.rows, matrix.cols}, values)});
        const Rect window{0, 100, 250, 590, 21};
        for (const Scheme& scheme :
             parseSchemes("fp8,int8:tensor,int4:channel:asym,nvfp4,nf4,e4m3:unscaled")) {
            const std::vector<float> expected = roundTripWhole(values, matrix, scheme);
            std::atomic<std::int64_t> right = 0;
            const auto onPiece = [&](const QuantizedPiece& piece) {
                const Rect tiles = piece.rect.inTiles(piece.tile);
                const Rect seen = piece.rect.intersected(window);
                for (std::int64_t index = 0; index < seen.area(); ++index) {
                    const Rect at = seen.piece({1, 1}, index);
                    const Rect tile = at.inTiles(piece.tile);
                    const TileScale scale =
                        piece.scales[((tile.row - tiles.row) * tiles.cols) + tile.col - tiles.col];
                    const auto code =
                        piece.codes[((at.row - piece.rect.row) * piece.rect.cols) + at.col - piece.rect.col];
                    right +=
                        decodeValue(scheme.recipe, scale, code) == expected[(at.row * matrix.cols) + at.col]
                            ? 1
                            : 0;
                }
            };
            quantizeWindow(*model->tensors[0], scheme, {window, true}, {openBackend({"cpu"})}, onPiece);
            QVERIFY2(right == window.area(), scheme.text.c_str());
        }
    }
};

QUANTLOUPE_SUITE(AnalyzeTest)
#include "analyze_test.moc"
