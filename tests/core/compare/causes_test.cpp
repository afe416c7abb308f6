#include "core/compare/compare.h"
#include "core/compute/backends.h"
#include "tests/core/compare/test_encoder.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;
using namespace quantloupe::test;

namespace {

const std::string upProjection = "model.layers.0.mlp.up_proj.weight";

Analysis compareFolders(const fs::path& left, const fs::path& right, const std::string& simd = "auto",
                        int threads = 0)
{
    const auto original = Checkpoint::open(left.string());
    const auto copy = Checkpoint::open(right.string());
    return compare(*original, *copy, pairTensors(*original, *copy, {}),
                   {openBackend({"cpu", simd}), threads});
}

Analysis compareModels(const TestModel& original, const TestModel& copy)
{
    const Scratch scratch;
    return compareFolders(original.write(scratch / "original"), copy.write(scratch / "copy"));
}

TestModel plainModelOf(const TestMatrix& matrix, DType dtype = DType::F32)
{
    return {{floatTensor(matrix.name, matrix.shape, matrix.values, dtype)}};
}

/// "error constant-gain NAME at 0,128,256,128,128", for each finding about a tensor.
QString tensorFindingsOf(const Analysis& analysis, bool withNotes = true)
{
    QStringList lines;
    for (const Finding& finding : analysis.findings) {
        if (!finding.tensor || (!withNotes && finding.severity == Severity::Note))
            continue;
        lines << QString::fromStdString(std::string(severityName(finding.severity)) + " " +
                                        std::string(spellingOf(finding.code)) + " " + *finding.tensor);
        if (const auto place = finding.place)
            lines.back() += QString(" at %1,%2,%3,%4,%5")
                                .arg(place->matrix)
                                .arg(place->row)
                                .arg(place->col)
                                .arg(place->rows)
                                .arg(place->cols);
    }
    return lines.join("; ");
}

QString aboutUpProjection(const QString& start, const QString& place = "")
{
    return start + " " + QString::fromStdString(upProjection) + (place.isEmpty() ? "" : " at " + place);
}

TestMatrix normalMatrix(Shape shape = {256, 512}, unsigned seed = 1, std::string name = upProjection)
{
    std::vector<float> values = gaussian(elementCount(shape), seed, 0.02F);
    return {std::move(name), std::move(shape), std::move(values)};
}

/// A norm and the weight that it feeds, before and after AWQ.
struct AwqLayer {
    TestModel original;
    TestModel copy;

    AwqLayer(const char* family, float offset, const std::function<float(float, float)>& fold,
             const TestFault& fault = {})
    {
        const std::string norm = "model.layers.0.input_layernorm.weight";
        TestMatrix weight = normalMatrix({128, 256}, 1, "model.layers.0.self_attn.q_proj.weight");
        std::vector<float> gains = gaussian(256, 2, 0.1F);
        std::vector<float> scales = gaussian(256, 3, 0.5F);
        for (std::size_t col = 0; col < gains.size(); ++col) {
            gains[col] += 1.3F - offset;
            scales[col] = std::exp(scales[col]);
        }
        original = plainModelOf(weight);
        original.arrays.push_back(floatTensor(norm, {256}, gains));
        for (std::size_t at = 0; at < weight.values.size(); ++at)
            weight.values[at] *= scales[at % 256];
        std::ranges::transform(gains, scales, gains.begin(), fold);
        copy = encodeForTest(weight, "awq", fault);
        copy.arrays.push_back(floatTensor(norm, {256}, gains));
        original.family = copy.family = family;
    }
};

class CausesTest : public QObject {
    Q_OBJECT

private slots:
    void metricsMatchDoubleArithmeticOnEveryTarget()
    {
        for (const float size : {1.0F, 1e-25F, 1e25F}) {
            TestMatrix x{upProjection, {701, 403}, gaussian(std::int64_t{701} * 403, 1, size)};
            TestMatrix y{upProjection, x.shape, gaussian(std::ssize(x.values), 2, size / 30)};
            std::ranges::transform(x.values, y.values, y.values.begin(), std::plus());
            x.values[5] = NAN;
            y.values[7] = 0;
            y.values[(700 * 403) + 9] = INFINITY;
            double signal = 0;
            double noise = 0;
            for (std::size_t at = 0; at < x.values.size(); ++at) {
                const double error = static_cast<double>(y.values[at]) - x.values[at];
                signal += std::isfinite(error) ? std::pow(x.values[at], 2) : 0;
                noise += std::isfinite(error) ? error * error : 0;
            }
            const Scratch scratch;
            const auto left = plainModelOf(x).write(scratch / "x");
            const auto right = plainModelOf(y).write(scratch / "y");
            for (const std::string& simd : simdTargets()) {
                const Analysis analysis = compareFolders(left, right, simd, 1);
                const ErrorStats& errors = analysis.tensors.at(0).results.at(0).errors;
                QCOMPARE(analysis.backend, "cpu/" + simd);
                QVERIFY(std::abs((errors.signal / signal) - 1) < 1e-6 &&
                        std::abs((errors.noise / noise) - 1) < 1e-6);
                QCOMPARE(errors.count, x.values.size() - 2);
                QCOMPARE(errors.flushed, 1U);
                QCOMPARE(errors.nonfiniteDecoded, 1U);
                QCOMPARE(analysis.tensors[0].values.nonfinite, 1U);
                VERIFY_CONTAINS(tensorFindingsOf(analysis),
                                aboutUpProjection("error nonfinite-decoded", "0,700,9,1,1"));
                QVERIFY(compareFolders(left, right, simd, 3).totals()[0].errors.noise == errors.noise);
            }
        }
    }

    void integersMustBeEqual()
    {
        const auto model = [](std::int64_t last) {
            return TestModel{{{"ids", "I64", {3}, bytesOf(std::vector<std::int64_t>{1, 2, last})}}};
        };
        const std::int64_t large = std::int64_t{1} << 40;
        QCOMPARE(std::string(spellingOf(
                     compareModels(model(large), model(large)).tensors.at(0).counterpart.value().cause)),
                 "identical");
        QCOMPARE(tensorFindingsOf(compareModels(model(large), model(large + 1))),
                 "error other-weights ids at 0,0,2,1,1");
    }

    void eachFaultIsNamedInEachLayout_data()
    {
        QTest::addColumn<QString>("layout");
        for (const char* layout : testLayouts)
            QTest::newRow(layout) << layout;
    }

    void eachFaultIsNamedInEachLayout()
    {
        QFETCH(const QString, layout);
        const std::string name = layout.toStdString();
        const TestMatrix matrix = normalMatrix();
        const auto found = [&](const TestMatrix& encoded, const TestFault& fault = {}) {
            return tensorFindingsOf(compareModels(plainModelOf(matrix), encodeForTest(encoded, name, fault)));
        };
        const Analysis sound = compareModels(plainModelOf(matrix), encodeForTest(matrix, name));
        QCOMPARE(tensorFindingsOf(sound), "");
        const Counterpart counterpart = sound.tensors.at(0).counterpart.value();
        QCOMPARE(std::string(spellingOf(counterpart.cause)), "noise");
        QVERIFY(std::abs(counterpart.expectedSqnrDb.value() - sound.totals()[0].errors.sqnrDb().value()) < 1);

        for (const float gain : {2.0F, 0.5F, -1.0F}) {
            QCOMPARE(found(matrix, {.scale = [gain](float scale, std::int64_t) { return scale * gain; }}),
                     aboutUpProjection("error constant-gain"));
        }
        QCOMPARE(found(normalMatrix({256, 512}, 2)), aboutUpProjection("error other-weights"));
        QCOMPARE(found(normalMatrix({128, 512})), aboutUpProjection("error other-shape"));
        QCOMPARE(found(matrix.transposed()), aboutUpProjection("error transposed"));
        const TestMatrix square = normalMatrix({256, 256});
        QCOMPARE(
            tensorFindingsOf(compareModels(plainModelOf(square), encodeForTest(square.transposed(), name))),
            aboutUpProjection("error transposed"));
        QCOMPARE(found(matrix, {.scale = [](float scale, std::int64_t) { return 1 / scale; }}),
                 aboutUpProjection("error inverted-scales"));
        if (layout != "fp8-tensor") {
            VERIFY_CONTAINS(found(matrix, {.scale =
                                               [](float scale, std::int64_t tile) {
                                                   return scale *
                                                          (1.1F + (0.2F * static_cast<float>(tile % 5)));
                                               }}),
                            aboutUpProjection("error tile-gains"));
            VERIFY_CONTAINS(found(matrix, {.scale =
                                               [](float scale, std::int64_t tile) {
                                                   return scale * (tile % 3 == 0 ? 5.0F : 0.3F);
                                               }}),
                            aboutUpProjection("error wrong-scales"));
        }
        if (!layout.startsWith("fp8") && layout != "int8") {
            QCOMPARE(found(matrix, {.swapsNibbles = true}), aboutUpProjection("error swapped-nibbles"));
            for (const int shift : {1, -1})
                QCOMPARE(found(matrix, {.zeroShift = shift}),
                         aboutUpProjection("error zero-point-off-by-one"));
        }
    }

    void invertedScalesAreNamedUnderBiases()
    {
        const TestMatrix matrix = normalMatrix();
        const auto found = [&](const TestMatrix& encoded, const TestFault& fault = {}) {
            return tensorFindingsOf(
                compareModels(plainModelOf(matrix), encodeForTest(encoded, "mlx", fault)));
        };
        const TestFault inverted{[](float scale, std::int64_t) { return 1 / scale; }};
        QCOMPARE(found(matrix), "");
        QCOMPARE(found(matrix, inverted), aboutUpProjection("error inverted-scales"));
        QCOMPARE(found(normalMatrix(matrix.shape, 2), inverted), aboutUpProjection("error other-weights"));
    }

    void oneBadTileIsPlaced()
    {
        const TestMatrix matrix = normalMatrix({1024, 1024});
        const auto found = [&](const char* layout, float gain) {
            const TestFault fault{
                [gain](float scale, std::int64_t tile) { return tile == 43 ? scale * gain : scale; }};
            return tensorFindingsOf(
                compareModels(plainModelOf(matrix), encodeForTest(matrix, layout, fault)));
        };
        QCOMPARE(found("fp8-block", 1.15F), aboutUpProjection("error tile-gains", "0,640,384,128,128"));
        QCOMPARE(found("fp8-block", 0), aboutUpProjection("error damaged-tiles", "0,640,384,128,128"));
        QCOMPARE(found("fp8-channel", 2), aboutUpProjection("error constant-gain", "0,43,0,1,1024"));
        QCOMPARE(found("gptq", 1.7F), aboutUpProjection("error tile-gains", "0,5,384,1,128"));
        QCOMPARE(found("q4_0", 4), aboutUpProjection("error constant-gain", "0,1,352,1,32"));
    }

    void oneBadExpertIsPlaced()
    {
        const TestMatrix stack = normalMatrix({8, 128, 256}, 1, "model.layers.0.mlp.experts.down_proj");
        const TestFault fault{
            [](float scale, std::int64_t tile) { return tile / 2 == 5 ? 1 / scale : scale; }};
        QCOMPARE(
            tensorFindingsOf(compareModels(plainModelOf(stack), encodeForTest(stack, "fp8-block", fault))),
            "error inverted-scales model.layers.0.mlp.experts.down_proj at 5,0,0,128,256");
    }

    void lossesThatAreNoFaultAreWarnings()
    {
        const TestMatrix matrix = normalMatrix();
        const TestModel original = plainModelOf(matrix);
        const TestMatrix once = roundedForTest(matrix, "fp8-channel");
        const QString twice = aboutUpProjection("warning requantized");
        QCOMPARE(tensorFindingsOf(compareModels(original, encodeForTest(once, "fp8-block"))), twice);
        QCOMPARE(tensorFindingsOf(
                     compareModels(encodeForTest(matrix, "fp8-channel"), encodeForTest(once, "q4_0"))),
                 twice);
        QCOMPARE(tensorFindingsOf(
                     compareModels(original, encodeForTest(roundedForTest(matrix, "q4_0"), "fp8-block"))),
                 twice);

        TestMatrix tuned = normalMatrix(matrix.shape, 2);
        std::ranges::transform(matrix.values, tuned.values, tuned.values.begin(),
                               [](float x, float change) { return x + (change / 20); });
        QCOMPARE(tensorFindingsOf(compareModels(original, plainModelOf(tuned, DType::BF16))),
                 aboutUpProjection("warning unexplained-error"));
        QCOMPARE(tensorFindingsOf(compareModels(original, plainModelOf(matrix, DType::BF16))), "");

        const TestMatrix small{upProjection, matrix.shape, gaussian(std::ssize(matrix.values), 1, 0.002F)};
        QCOMPARE(tensorFindingsOf(compareModels(plainModelOf(small), encodeForTest(small, "fp8-unscaled"))),
                 aboutUpProjection("warning unscaled-loss"));
        QCOMPARE(tensorFindingsOf(compareModels(original, encodeForTest(matrix, "fp8-unscaled"))), "");
    }

    void awqMustPreserveTheNormTimesTheWeight()
    {
        const auto found = [](const AwqLayer& layer, bool withNotes = false) {
            return tensorFindingsOf(compareModels(layer.original, layer.copy), withNotes);
        };
        const auto divided = [](float w, float scale) { return w / scale; };
        QCOMPARE(found({"llama", 0, divided}, true),
                 "note moved-weights model.layers.0.input_layernorm.weight; "
                 "note moved-weights model.layers.0.self_attn.q_proj.weight");
        QCOMPARE(found({"gemma2", 1, [](float w, float scale) { return ((1 + w) / scale) - 1; }}), "");
        QCOMPARE(found({"gemma2", 1, divided}),
                 "error gemma-norm-fold model.layers.0.input_layernorm.weight");
        QCOMPARE(found({"llama", 0, [](float w, float) { return w; }}),
                 "error unbalanced-norm model.layers.0.input_layernorm.weight");
        QCOMPARE(found({"llama", 0, divided, {.zeroShift = 1}}),
                 "error zero-point-off-by-one model.layers.0.self_attn.q_proj.weight");
        QCOMPARE(found({"llama", 0, divided, {.swapsNibbles = true}}),
                 "error swapped-nibbles model.layers.0.self_attn.q_proj.weight");
    }

    void gptqMovesWeightsAndStillHasFaults()
    {
        const TestMatrix matrix = normalMatrix();
        TestMatrix moved = normalMatrix(matrix.shape, 2);
        std::ranges::transform(matrix.values, moved.values, moved.values.begin(),
                               [](float x, float change) { return x + (change / 7); });
        QCOMPARE(tensorFindingsOf(compareModels(plainModelOf(matrix), encodeForTest(moved, "gptq"))),
                 aboutUpProjection("note moved-weights"));
        QCOMPARE(tensorFindingsOf(
                     compareModels(plainModelOf(matrix), encodeForTest(moved, "gptq", {.zeroShift = -1}))),
                 aboutUpProjection("error zero-point-off-by-one"));
    }

    void aFewTilesFiguresAreNotGivenAsTheTensors()
    {
        const TestMatrix matrix = normalMatrix();
        TestMatrix moved = matrix;
        const std::vector<float> changes = gaussian(128, 2, 0.012F);
        std::ranges::transform(changes, matrix.values, moved.values.begin(), std::plus());
        for (const auto& [layout, code] :
             {std::pair{"gptq", "moved-weights"}, {"int4", "unexplained-error"}}) {
            const Analysis analysis = compareModels(plainModelOf(matrix), encodeForTest(moved, layout));
            const Finding& finding = analysis.findings.at(0);
            QCOMPARE(std::string(spellingOf(finding.code)), code);
            VERIFY_CONTAINS(QString::fromStdString(finding.message),
                            QString("keeps %1 dB as a whole")
                                .arg(analysis.totals()[0].errors.sqnrDb().value(), 0, 'f', 1));
            VERIFY_CONTAINS(QString::fromStdString(finding.message), "in 1 of 1,024 tiles");
        }
    }

    void anImatrixExcusesGainsInItsHeavyColumnsAlone()
    {
        constexpr std::int64_t across = 16;
        const TestMatrix matrix = normalMatrix({256, 32 * across});
        const auto found = [&](float gain, const auto& isHit, bool hadImatrix = true) {
            const TestFault fault{[&](float scale, std::int64_t tile) {
                return isHit(tile / across, tile % across) ? scale * gain : scale;
            }};
            TestModel copy = encodeForTest(matrix, "q4_0", fault);
            const std::string blocks = copy.gguf.substr(copy.gguf.size() - (256 * across * 18));
            if (hadImatrix) {
                copy.gguf = ggufBytes({ggufPair("quantize.imatrix.file", 8, ggufString("i.gguf"))},
                                      {{matrix.name, matrix.shape, 2, blocks}});
            }
            return tensorFindingsOf(compareModels(plainModelOf(matrix), copy)).section(' ', 0, 1);
        };
        const auto oneTile = [](std::int64_t row, std::int64_t col) { return row == 9 && col == 3; };
        const auto someOfAColumn = [](std::int64_t row, std::int64_t col) {
            return row % 16 == 0 && col == 3;
        };
        QCOMPARE(found(0.4F, oneTile), "note moved-weights");
        QCOMPARE(found(0.4F, oneTile, false), "error constant-gain");
        QCOMPARE(found(3, oneTile), "error constant-gain");
        QCOMPARE(found(3, someOfAColumn), "note moved-weights");
        QCOMPARE(found(0, someOfAColumn), "error damaged-tiles");
        QCOMPARE(found(0.4F, [](std::int64_t row, std::int64_t) { return row == 9; }), "error constant-gain");
        QCOMPARE(found(0.4F, [](std::int64_t, std::int64_t col) { return col == 3; }), "error constant-gain");
        QCOMPARE(found(0.7F, [](std::int64_t, std::int64_t) { return true; }), "error constant-gain");
    }

    void aRotationIsKnownByItsFoldedNorms()
    {
        const auto model = [](unsigned seed, float deviation, float gain) {
            return TestModel{
                {floatTensor("model.layers.0.input_layernorm.weight", {64}, std::vector(64, gain)),
                 floatTensor("model.layers.0.mlp.down_proj.weight", {64, 256},
                             gaussian(16384, seed, deviation))}};
        };
        QCOMPARE(tensorFindingsOf(compareModels(model(1, 0.05F, 0.3F), model(2, 0.05F, 1)), false), "");
        VERIFY_CONTAINS(tensorFindingsOf(compareModels(model(1, 0.05F, 0.3F), model(2, 0.02F, 1))),
                        "error other-weights");
    }

    void soundFixturesShowOnlyNoise()
    {
        if (fixture("source-bf16").empty())
            QSKIP("The reference checkpoints are absent.");
        const auto verify = [](const char* source, std::initializer_list<const char*> copies) {
            for (const char* copy : copies) {
                const Analysis analysis =
                    compareFolders(fixture(source) / "checkpoint", fixture(copy) / "checkpoint");
                QVERIFY2(!analysis.tensors.empty(), copy);
                QCOMPARE(copy + tensorFindingsOf(analysis, false), copy);
            }
        };
        verify("source-bf16",
               {"safetensors-sharded", "torch-sharded", "fp8-per-tensor", "ct-fp8-tensor", "ct-fp8-channel",
                "ct-fp8-block", "ct-int8-channel", "ct-w4a16-sym", "ct-w4a16-asym", "ct-nvfp4",
                "modelopt-nvfp4", "gptq-4bit-actorder", "gptq-8bit", "awq-4bit", "bnb-nf4-double-quant",
                "mlx-affine-4bit", "gguf-q4-k-m", "gguf-split"});
        verify("source-ragged-bf16", {"fp8-block", "fp8-block-bf16-scales", "fp8-block-cross-shard",
                                      "fp8-block-pow2", "fp8-block-e8m0"});
    }

    void faultsPlantedInFixturesAreNamed()
    {
        if (fixture("source-bf16").empty())
            QSKIP("The reference checkpoints are absent.");
        const auto verify = [](const char* copy, const char* array, const char* code,
                               const std::function<void(std::string&)>& alter) {
            const Scratch scratch;
            std::vector<RawTensor> arrays;
            for (auto& [name, tensor] : readSafetensors(fixture(copy) / "checkpoint/model.safetensors")) {
                if (name.ends_with(std::string("down_proj.") + array))
                    alter(tensor.bytes);
                arrays.push_back(tensor);
            }
            writeFile(scratch / "model.safetensors", safetensorsBytes(arrays));
            writeFile(scratch / "config.json", readFile(fixture(copy) / "checkpoint/config.json"));
            QCOMPARE(copy + tensorFindingsOf(
                                compareFolders(fixture("source-bf16") / "checkpoint", scratch.path()), false),
                     QString("%1error %2 model.layers.0.mlp.down_proj.weight").arg(copy, code));
        };
        const auto swap = [](std::string& bytes) {
            for (char& byte : bytes)
                byte = static_cast<char>(std::rotl(static_cast<std::uint8_t>(byte), 4));
        };
        for (const char* copy : {"ct-w4a16-sym", "ct-w4a16-asym", "ct-nvfp4"})
            verify(copy, "weight_packed", "swapped-nibbles", swap);
        for (const char* copy : {"modelopt-nvfp4", "bnb-nf4-double-quant", "mlx-affine-4bit"})
            verify(copy, "weight", "swapped-nibbles", swap);
        for (const char* copy : {"gptq-4bit-actorder", "awq-4bit"})
            verify(copy, "qweight", "swapped-nibbles", swap);
        const auto invert = [](std::string& bytes) {
            bytes = bytesOf(std::vector{1 / RawTensor{.bytes = bytes}.as<float>().at(0)});
        };
        verify("ct-nvfp4", "weight_global_scale", "inverted-scales", invert);
        verify("modelopt-nvfp4", "weight_scale_2", "inverted-scales", invert);
        verify("gptq-8bit", "qzeros", "zero-point-off-by-one",
               [](std::string& bytes) { bytes.assign(bytes.size(), '\x80'); });
    }

    void zerosAreNeverTakenForRescaling()
    {
        const TestMatrix matrix = normalMatrix({256, 384});
        const TestFault lastTile{[](float scale, std::int64_t tile) { return tile == 5 ? 0 : scale; }};
        QCOMPARE(tensorFindingsOf(
                     compareModels(plainModelOf(matrix), encodeForTest(matrix, "fp8-block", lastTile))),
                 aboutUpProjection("error damaged-tiles", "0,128,256,128,128"));
        TestMatrix spiky = matrix;
        for (std::size_t at = 0; at < spiky.values.size(); at += 128)
            spiky.values[at] = 0.15F;
        for (const char* layout : {"gptq", "awq"}) {
            QCOMPARE(
                tensorFindingsOf(compareModels(plainModelOf(spiky), encodeForTest(spiky, layout, lastTile))),
                aboutUpProjection("error damaged-tiles", "0,1,256,1,128"));
        }
        TestMatrix holed = matrix;
        std::fill_n(holed.values.begin(), 200 * 384, 0.0F);
        for (const TestModel& copy : {plainModelOf(holed), encodeForTest(holed, "fp8-block")})
            VERIFY_CONTAINS(tensorFindingsOf(compareModels(plainModelOf(matrix), copy)), "error");
    }

    void roundedScalesOfLikeTilesAreNoConstantGain()
    {
        TestMatrix matrix = normalMatrix();
        for (float& value : matrix.values)
            value = std::clamp(value, -0.04F, 0.04F);
        const TestFault rounded{
            [](float scale, std::int64_t) { return std::exp2(std::ceil(std::log2(scale))); }};
        QCOMPARE(tensorFindingsOf(
                     compareModels(plainModelOf(matrix), encodeForTest(matrix, "fp8-block", rounded))),
                 aboutUpProjection("error tile-gains"));
    }

    void theVerdictNamesTheWorst()
    {
        const TestMatrix matrix = normalMatrix();
        const auto verdict = [&](const TestModel& copy) {
            return QString::fromStdString(comparisonVerdict(compareModels(plainModelOf(matrix), copy)));
        };
        VERIFY_CONTAINS(verdict(plainModelOf(matrix)), "exactly");
        VERIFY_CONTAINS(verdict(encodeForTest(matrix, "fp8-block")), "only by the noise");
        VERIFY_CONTAINS(verdict(plainModelOf(matrix.transposed())), "The error: Transposed weights");
    }
};

} // namespace

QUANTLOUPE_SUITE(CausesTest)
#include "causes_test.moc"
