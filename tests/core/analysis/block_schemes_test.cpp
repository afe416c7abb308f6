// Block codecs as schemes. Every caller must give what the codec gives for one row at a time.

#include "core/analysis/analyze.h"
#include "core/compute/backends.h"
#include "core/importance/importance.h"
#include "core/inference/runtime_rounding.h"
#include "core/layouts/gguf_blocks.h"
#include "core/maps/maps.h"
#include "core/writing/quantize.h"
#include "core/writing/simulated_weights.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

Execution blockExecution(int threads = 2)
{
    return {.backend = openBackend({"cpu"}), .threads = threads};
}

struct EncodedRows {
    std::vector<std::byte> blocks;
    std::vector<float> decoded;
};

/// One layer in F32, with an importance whose columns differ much.
struct LayerForBlocks {
    explicit LayerForBlocks(Extent size)
        : extent(size), values(gaussian(size.area(), 5, 0.02F)), inputs(gaussian(size.cols, 6)),
          outputs(gaussian(size.rows, 7))
    {
        for (std::vector<float>* weights : {&inputs, &outputs})
            std::ranges::transform(*weights, weights->begin(), [](float x) { return std::exp(2 * x); });
        save();
        writeFile(folder / "importance.safetensors",
                  safetensorsBytes({floatTensor("fc.weight.in_sq", {size.cols}, inputs),
                                    floatTensor("fc.weight.out_sq", {size.rows}, outputs)}));
        importance = Importance::open(folder / "importance.safetensors", *checkpoint);
    }

    void save()
    {
        writeFile(folder / "model/model.safetensors",
                  safetensorsBytes({floatTensor("fc.weight", {extent.rows, extent.cols}, values)}));
        checkpoint = Checkpoint::open(folder / "model");
    }

    const Tensor& tensor() const { return *checkpoint->tensors.front(); }

    EncodedRows encode(const BlockCodec& codec, bool isWeighted) const
    {
        const std::int64_t rowBytes = extent.cols / codec.elements * codec.bytes;
        EncodedRows rows{std::vector<std::byte>(extent.rows * rowBytes), std::vector<float>(values.size())};
        for (std::int64_t row = 0; row < extent.rows; ++row) {
            codec.encode({&values[row * extent.cols], isWeighted ? inputs.data() : nullptr, extent.cols,
                          &rows.blocks[row * rowBytes], &rows.decoded[row * extent.cols]});
        }
        return rows;
    }

    double noiseOf(std::span<const float> decoded, bool isWeighted) const
    {
        double noise = 0;
        for (std::int64_t at = 0; at < extent.area(); ++at) {
            const double error = static_cast<double>(decoded[at]) - values[at];
            const double weight = static_cast<double>(outputs[at / extent.cols]) * inputs[at % extent.cols];
            noise += error * error * (isWeighted ? weight : 1);
        }
        return noise;
    }

    Analysis analyzed(std::string_view schemes, bool isWeighted = false, int threads = 2) const
    {
        return analyze(*checkpoint,
                       {.schemes = parseSchemes(schemes), .importance = isWeighted ? importance : nullptr},
                       blockExecution(threads));
    }

    std::vector<float> simulated(const Scheme& scheme, const Rect& rect) const
    {
        SimulatedWeights weights(std::array{Assignment{&tensor(), scheme}}, importance);
        std::vector<float> read(rect.area());
        weights.read(tensor(), rect, read.data(), blockExecution());
        return read;
    }

    /// Through a layout that is made for the test, and holds nothing but the blocks.
    std::vector<std::byte> written(const Scheme& scheme) const
    {
        OutputLayout layout = chooseOutputLayout("fp8", {});
        layout.declare = [](auto, const ModelDescription&, Config&, Metadata&) {};
        layout.arraysOf = [](const TensorInfo& info, const Scheme& own) {
            const auto bytes = static_cast<std::int64_t>(own.storedBits(info.viewExtent()) / 8);
            return std::vector<OutputArray>{{{info.name, DType::U8, {bytes}}, OutputArray::Content::Blocks}};
        };
        const Scratch output;
        quantize(*checkpoint, {&layout, {{&tensor(), scheme}}}, importance.get(), {.output = output / "out"},
                 blockExecution());
        return readSafetensors(output / "out/model.safetensors")["fc.weight"].as<std::byte>();
    }

    Extent extent;
    std::vector<float> values;
    std::vector<float> inputs;
    std::vector<float> outputs;
    Scratch folder;
    std::shared_ptr<const Checkpoint> checkpoint;
    std::shared_ptr<const Importance> importance;
};

bool isNearlyEqual(double found, double expected)
{
    return std::abs(found - expected) <= 1e-5 * expected;
}

} // namespace

class BlockSchemesTest : public QObject {
    Q_OBJECT

private slots:
    void everyCallerGivesTheCodecsValues_data()
    {
        QTest::addColumn<int>("unused");
        for (const BlockCodec& codec : blockCodecs())
            QTest::newRow(std::string(codec.type).c_str()) << 0;
    }

    void everyCallerGivesTheCodecsValues()
    {
        const Scheme scheme = parseScheme(QTest::currentDataTag());
        QCOMPARE(ggufTypeOf(scheme), QTest::currentDataTag());
        const LayerForBlocks layer({5, 512});
        const EncodedRows plain = layer.encode(*scheme.blocks, false);
        const EncodedRows weighted = layer.encode(*scheme.blocks, true);
        QVERIFY(layer.noiseOf(weighted.decoded, true) < layer.noiseOf(plain.decoded, true));

        const SchemeResult result = layer.analyzed(scheme.text, true).tensors.at(0).results.at(0);
        QCOMPARE(result.bytes(), weighted.blocks.size());
        QCOMPARE(result.errors.count, layer.values.size());
        QVERIFY(isNearlyEqual(result.errors.noise, layer.noiseOf(weighted.decoded, false)));
        QVERIFY(
            isNearlyEqual(result.errors.weightedNoise.value_or(0), layer.noiseOf(weighted.decoded, true)));
        QCOMPARE(layer.simulated(scheme, Rect::whole(layer.extent)), weighted.decoded);
        QVERIFY(layer.written(scheme) == weighted.blocks);

        // A window that cuts blocks still has the values of whole ones.
        const Rect window{0, 3, 250, 1, 20};
        const auto first = weighted.decoded.begin() + (3 * layer.extent.cols) + 250;
        QCOMPARE(layer.simulated(scheme, window), std::vector(first, first + 20));
        for (const Element& element : readElements({&layer.tensor(), scheme}, window, blockExecution()))
            QCOMPARE(element.decoded, plain.decoded[(element.row * 512) + element.col]);
    }

    void mapsShowEachRunsScaleAndError()
    {
        const LayerForBlocks layer({3, 512});
        const Scheme scheme = parseScheme("q6_k");
        const EncodedRows rows = layer.encode(*scheme.blocks, false);
        std::vector<float> scales(layer.values.size() / 16);
        findGgufCodec("Q6_K")->scales(rows.blocks.data(), 6, scales.data());

        const SchemeMaps maps =
            schemeMaps(layer.tensor(), scheme, {Rect::whole(layer.extent)}, blockExecution());
        QCOMPARE(maps.scales.cells(), (Extent{3, 32}));
        for (std::int64_t run = 0; run < std::ssize(scales); ++run) {
            QCOMPARE(maps.scales.cell(run / 32, run % 32).worst(maps.scales.rule()), std::abs(scales[run]));
            ErrorStats errors;
            for (std::int64_t at = 16 * run; at < 16 * (run + 1); ++at)
                errors.add(layer.values[at], rows.decoded[at]);
            QCOMPARE(maps.sqnr.cell(run / 32, run % 32).worst(maps.sqnr.rule()),
                     static_cast<float>(errors.sqnrDb().value_or(0)));
        }
        QCOMPARE(CodeOrder({&layer.tensor(), scheme}).codes.size(), 64U);
    }

    void manyPanelsAndOtherSchemesChangeNothing()
    {
        const LayerForBlocks layer({1100, 256});
        const Analysis mixed = layer.analyzed("fp8,q4_1,int4:group48", true, 3);
        const EncodedRows rows = layer.encode(*findBlockCodec("q4_1"), true);
        const std::vector<SchemeResult>& results = mixed.tensors.at(0).results;
        QVERIFY(
            isNearlyEqual(results[1].errors.weightedNoise.value_or(0), layer.noiseOf(rows.decoded, true)));
        QVERIFY(isNearlyEqual(results[2].errors.noise,
                              layer.analyzed("int4:group48").tensors.at(0).results[0].errors.noise));
        QCOMPARE(mixed.tensors.at(0).values.finite, layer.values.size());
        QVERIFY(layer.written(parseScheme("q4_1")) == rows.blocks);
    }

    void q8AndQ4AreWrittenAsBlocksToo()
    {
        const LayerForBlocks layer({7, 96});
        for (const char* name : {"q8_0", "q4_0"}) {
            const Scheme scheme = parseScheme(name);
            const std::vector<std::byte> blocks = layer.written(scheme);
            std::vector<float> decoded(layer.values.size());
            findGgufCodec(ggufTypeOf(scheme))->values(blocks.data(), 21, decoded.data());
            QCOMPARE(decoded, layer.simulated(scheme, Rect::whole(layer.extent)));
            QVERIFY(layer.noiseOf(decoded, false) < 0.02 * 0.02 * 0.02 * 7 * 96);
        }
    }

    void rowsOfOtherWidthsTakeTheFallback()
    {
        const LayerForBlocks layer({4, 96});
        const Analysis analysis = layer.analyzed("Q4_K,q5_0,q6_k,q8_0");
        const std::vector<SchemeResult>& results = analysis.tensors.at(0).results;
        for (const std::size_t index : {0U, 2U}) {
            QCOMPARE(results[index].errors.noise, results[index + 1].errors.noise);
            QCOMPARE(results[index].storedBits, results[index + 1].storedBits);
        }
        QCOMPARE(analysis.findings.size(), 2U);
        VERIFY_CONTAINS(analysis.findings[0].message.c_str(), "Q4_K is taken as q5_0");
        const Rect whole = Rect::whole(layer.extent);
        QCOMPARE(layer.simulated(parseScheme("q6_k"), whole), layer.simulated(parseScheme("q8_0"), whole));
        QCOMPARE(schemeScaleMap(layer.tensor(), parseScheme("q6_k"), {whole}, blockExecution()).tile().cols,
                 32);
    }

    void rowsThatNoBlockFitsStayInSixteenBits()
    {
        const LayerForBlocks layer({4, 50});
        const SchemeResult result = layer.analyzed("q6_k").tensors.at(0).results.at(0);
        QCOMPARE(result.bitsPerWeight(), 16.0);
        QVERIFY(result.errors.sqnrDb() > 70 && result.errors.sqnrDb() < 77);
        const ElementSource source{&layer.tensor(), parseScheme("q6_k")};
        QVERIFY(!source.hasCodes());
        const Element last = readElements(source, {0, 3, 49, 1, 1}, blockExecution()).at(0);
        QCOMPARE(last.decoded, decodeF16(encodeF16(layer.values.back())));
        const MapRequest request{Rect::whole(layer.extent)};
        QCOMPARE(tileSqnrMap(layer.tensor(), parseScheme("q6_k"), request, blockExecution()).cells(),
                 (Extent{4, 2}));
    }

    void valuesThatAreNotFiniteAreLeftOut()
    {
        LayerForBlocks layer({2, 256});
        layer.values[3] = std::nanf("");
        layer.values[300] = std::numeric_limits<float>::infinity();
        layer.save();
        const ErrorStats errors = layer.analyzed("q5_k", true).tensors.at(0).results.at(0).errors;
        QCOMPARE(errors.count, 510U);
        QVERIFY(errors.sqnrDb() > 24);
        QVERIFY(std::isfinite(errors.weightedNoise.value_or(NAN)));
        QVERIFY(std::isnan(layer.simulated(parseScheme("q5_k"), Rect::whole(layer.extent))[3]));
    }

    void whatCannotTakeBlocksSaysSo()
    {
        for (const RoundingOptions& options : {RoundingOptions{"Q4_K", ""}, RoundingOptions{"", "iq4_nl"}})
            VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { options.validate(); }), "for weights only");
        for (const char* layout : {"fp8", "compressed-tensors", "comfyui"}) {
            VERIFY_CONTAINS(
                refusal(Error::Kind::Usage, [&] { chooseOutputLayout(layout, parseSchemes("q4_k")); }),
                "cannot hold q4_k");
        }
    }
};

QUANTLOUPE_SUITE(BlockSchemesTest)

} // namespace quantloupe::test

#include "block_schemes_test.moc"
