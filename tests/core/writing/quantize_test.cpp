#include "core/writing/quantize.h"

#include "core/compare/compare.h"
#include "core/compute/backends.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>

namespace quantloupe::test {
namespace {

RawTensor drawnWeight(const std::string& module, Extent extent, DType dtype, float deviation = 0.02F)
{
    const auto seed = static_cast<unsigned>(std::hash<std::string>()(module));
    return floatTensor("layers.0." + module + ".weight", {extent.rows, extent.cols},
                       gaussian(extent.area(), seed, deviation), dtype);
}

/// A fused set whose members differ in size, type and range; a matrix of several panels; and what is kept.
std::vector<RawTensor> layerToQuantize()
{
    return {drawnWeight("q_proj", {1030, 288}, DType::BF16),
            drawnWeight("k_proj", {37, 288}, DType::F16, 0.5F),
            drawnWeight("v_proj", {3, 288}, DType::F32, 0.001F),
            drawnWeight("down_proj", {301, 2400}, DType::BF16),
            drawnWeight("o_proj", {13, 45}, DType::F32),
            floatTensor("embed_tokens.weight", {4, 32}, gaussian(128, 1), DType::F16),
            floatTensor("norm.weight", {3}, {1, 2, 3})};
}

Execution quantizingOn(const std::string& simd, int threads)
{
    return {openBackend({"cpu", simd}), threads};
}

/// An input file, and its outputs beside it.
class QuantizedFiles {
public:
    explicit QuantizedFiles(const std::vector<RawTensor>& tensors)
    {
        writeFile(folder / "in.safetensors", safetensorsBytes(tensors));
        input = Checkpoint::open(folder / "in.safetensors");
    }

    Assignments assign(std::string_view scheme, std::string layout = {}) const
    {
        return assignSchemes(*input, {.scheme = parseScheme(scheme), .layout = std::move(layout)});
    }

    /// Outputs are named after their schemes, and Windows forbids the colons in those.
    fs::path outputNamed(std::string name) const
    {
        std::ranges::replace(name, ':', '-');
        return folder / name;
    }

    QuantizeResult write(const Assignments& assignments, const std::string& name = "out",
                         const Execution& execution = quantizingOn("auto", 3)) const
    {
        return quantize(*input, assignments, nullptr, {outputNamed(name)}, execution);
    }

    /// The first way in which a report differs from what `compare` finds in the files, or "".
    QString misreport(const QuantizeResult& result, const std::string& name = "out") const
    {
        const auto output = Checkpoint::open(outputNamed(name));
        const Analysis found =
            compare(*input, *output, pairTensors(*input, *output, {}), quantizingOn("auto", 1));
        if (found.tensors.size() != input->tensors.size() || result.analysis.tensors.empty())
            return "tensors are missing";
        const auto differ = [](double a, double b) { return !(std::abs(a - b) <= 1e-5 * std::abs(b)); };
        for (const TensorAnalysis& tensor : result.analysis.tensors) {
            const ErrorStats& said = tensor.results.front().errors;
            const ErrorStats& real =
                std::ranges::find(found.tensors, tensor.name, &TensorAnalysis::name)->results.front().errors;
            if (said.count != real.count || said.flushed != real.flushed || differ(said.noise, real.noise) ||
                differ(said.signal, real.signal) || differ(said.maxAbsError, real.maxAbsError))
                return QString("%1: %2 for %3").arg(tensor.name.c_str()).arg(said.noise).arg(real.noise);
        }
        return {};
    }

    Scratch folder;
    std::shared_ptr<const Checkpoint> input;
};

class QuantizeTest : public QObject {
    Q_OBJECT

private slots:
    void reportsWhatTheFilesHold_data()
    {
        QTest::addColumn<QString>("layout");
        for (const char* scheme :
             {"e4m3:tensor", "e4m3:channel:scale=bf16", "int8:group32", "int8:channel:asym",
              "int4:tensor:asym", "int4:group32:asym:scale=f16", "int4:channel:full", "int3:group15:asym",
              "int2:channel", "int5:tensor", "int4:tensor:search", "int4:group32:asym:search",
              "int7:channel:asym", "nvfp4"})
            QTest::newRow(scheme) << "compressed-tensors";
        QTest::newRow("e4m3:block128x128:pow2") << "fp8";
        QTest::newRow("e5m2:tensor") << "comfyui";
    }

    void reportsWhatTheFilesHold()
    {
        QFETCH(const QString, layout);
        static const std::vector<RawTensor> tensors = layerToQuantize();
        const QuantizedFiles files(tensors);
        const Assignments assignments = files.assign(QTest::currentDataTag(), layout.toStdString());
        const QuantizeResult result = files.write(assignments);
        QCOMPARE(files.misreport(result), "");
        QCOMPARE(result.written.bytes, quantizedBytes(*files.input, assignments));

        files.write(assignments, "scalar", quantizingOn("scalar", 1));
        QVERIFY(readFile(files.folder / "scalar/model.safetensors") ==
                readFile(files.folder / "out/model.safetensors"));
        const auto arrays = readSafetensors(files.folder / "out/model.safetensors");
        for (const RawTensor& kept : std::span(tensors).last(2))
            QVERIFY(arrays.at(kept.name).bytes == kept.bytes);
    }

    void packsKnownCodes()
    {
        const QuantizedFiles files({floatTensor("fc.weight", {2, 3}, {-7, 0, 3, 14, -2, 4})});
        files.write(files.assign("int4:channel"));
        auto arrays = readSafetensors(files.folder / "out/model.safetensors");
        QCOMPARE(arrays["fc.weight_packed"].as<std::uint32_t>(), (std::vector<std::uint32_t>{0xB81, 0xA7F}));
        QCOMPARE(arrays["fc.weight_scale"].as<float>(), (std::vector<float>{1, 2}));
        QCOMPARE(arrays["fc.weight_shape"].as<std::int64_t>(), (std::vector<std::int64_t>{2, 3}));
    }

    void aFusedSetSharesTheScaleOfItsLargestValue()
    {
        std::vector<float> values(32, 1);
        std::vector tensors{floatTensor("l.0.gate_proj.weight", {2, 16}, values),
                            floatTensor("l.0.down_proj.weight", {2, 16}, values)};
        values[20] = -1344;
        tensors.push_back(floatTensor("l.0.up_proj.weight", {2, 16}, values));
        const QuantizedFiles files(tensors);
        files.write(files.assign("e4m3:tensor"), "fp8");
        files.write(files.assign("nvfp4"), "fp4");
        auto fp8 = readSafetensors(files.folder / "fp8/model.safetensors");
        auto fp4 = readSafetensors(files.folder / "fp4/model.safetensors");
        for (const std::string module : {"l.0.gate_proj", "l.0.up_proj"}) {
            QCOMPARE(fp8[module + ".weight_scale"].as<float>(), std::vector<float>{3});
            QCOMPARE(fp4[module + ".weight_global_scale"].as<float>(), std::vector<float>{2});
        }
        QCOMPARE(fp8["l.0.down_proj.weight_scale"].as<float>(), std::vector{1.0F / 448});
    }

    void aFusedSetSearchesAsOneMatrix()
    {
        const RawTensor gate = drawnWeight("gate_proj", {20, 64}, DType::F32, 1);
        const RawTensor up = drawnWeight("up_proj", {20, 64}, DType::F32, 2);
        const QuantizedFiles files({gate, up, {"joined.weight", "F32", {40, 64}, gate.bytes + up.bytes}});
        const auto scalesUnder = [&](const std::string& scheme) {
            // Integers show the search best, though assignSchemes() gives each its own scale.
            Assignments assignments = files.assign(scheme);
            for (Assignment& tensor : assignments.tensors)
                tensor.fusedSet = tensor.schemeSet;
            files.write(assignments, scheme);
            auto arrays = readSafetensors(files.outputNamed(scheme) / "model.safetensors");
            return std::vector{arrays[gate.name + "_scale"].as<float>().at(0),
                               arrays[up.name + "_scale"].as<float>().at(0),
                               arrays["joined.weight_scale"].as<float>().at(0)};
        };
        const std::vector<float> searched = scalesUnder("int4:tensor:search");
        QCOMPARE(searched, std::vector(3, searched.back()));
        QVERIFY(searched.back() < scalesUnder("int4:tensor").back());
    }

    void rowsMaySpanPanels()
    {
        const QuantizedFiles files({drawnWeight("fc", {2, 4'194'309}, DType::BF16)});
        for (const std::string scheme : {"int3:channel:asym", "int4:group21", "e4m3:tensor"})
            QCOMPARE(files.misreport(files.write(files.assign(scheme), scheme), scheme), "");
        const QuantizedFiles blocks({drawnWeight("fc", {129, 32'800}, DType::BF16)});
        QCOMPARE(blocks.misreport(blocks.write(blocks.assign("fp8"))), "");
    }

    /// No layout takes these yet, so this one is made for the test.
    void writesEachMatrixOfAStack()
    {
        const QuantizedFiles files(
            {floatTensor("experts.up_proj", {2, 2, 2}, {448, 1, 2, -896, 56, 112, 1, 1792})});
        OutputLayout layout = chooseOutputLayout("fp8", {});
        layout.arraysOf = [](const TensorInfo& tensor, const Scheme&) {
            return std::vector<OutputArray>{{{tensor.name, DType::F8E4M3, tensor.shape}},
                                            {{"scale", DType::F32, {2, 2, 1}}, OutputArray::Content::Scales}};
        };
        files.write({&layout, {{files.input->tensors.front().get(), parseScheme("e4m3:channel")}}});
        auto arrays = readSafetensors(files.folder / "out/model.safetensors");
        QCOMPARE(arrays["scale"].as<float>(), (std::vector<float>{1, 2, 0.25F, 4}));
        QCOMPARE(arrays["experts.up_proj"].as<std::uint8_t>(),
                 (std::vector<std::uint8_t>{0x7E, 0x38, 0x38, 0xFE, 0x76, 0x7E, 0x28, 0x7E}));
    }

    void decodesAQuantizedInputFirst()
    {
        QuantizedFiles files(layerToQuantize());
        files.write(files.assign("e4m3:channel"), "first");
        files.input = Checkpoint::open(files.folder / "first");
        QCOMPARE(files.misreport(files.write(files.assign("int4:group32"))), "");
        // Groups of 32 do not divide its columns, so it gets the type of the embedding.
        QCOMPARE(readSafetensors(files.folder / "out/model.safetensors")["layers.0.o_proj.weight"].dtype,
                 "F16");
    }

    void refusesWeightsThatAreNotFinite()
    {
        for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity()}) {
            const QuantizedFiles files({floatTensor("fc.weight", {2, 2}, {1, 2, bad, 4})});
            VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { files.write(files.assign("int8:channel")); }),
                            "fc.weight: it holds NaN");
            QVERIFY(!exists(files.folder / "out/model.safetensors"));
        }
    }

    void aResumedJobReportsEveryTensor()
    {
        const QuantizedFiles files(layerToQuantize());
        const Assignments assignments = files.assign("int4:channel");
        const WriteOptions options{files.folder / "out", 1000};
        const std::stop_source stop;
        Execution stopping = quantizingOn("auto", 1);
        stopping.stop = stop.get_token();
        stopping.onProgress = [&](Progress progress) {
            if (progress.done > progress.total / 4 * 3)
                stop.request_stop();
        };
        QVERIFY_THROWS_EXCEPTION(Cancelled, quantize(*files.input, assignments, nullptr, options, stopping));

        const QuantizeResult resumed =
            quantize(*files.input, assignments, nullptr, options, quantizingOn("auto", 2));
        QVERIFY(resumed.written.resumedShards >= 2);
        QCOMPARE(files.misreport(resumed), "");
        const ErrorStats whole = files.write(assignments, "whole").analysis.totals().front().errors;
        QVERIFY(resumed.analysis.totals().front().errors.noise == whole.noise);
        QVERIFY(resumed.analysis.totals().front().errors.octaves == whole.octaves);
    }

    void progressEndsAtItsTotal()
    {
        const QuantizedFiles files(layerToQuantize());
        for (const std::string scheme : {"nvfp4", "e4m3:tensor", "int8:channel"}) {
            Progress last;
            Execution execution = quantizingOn("auto", 1);
            execution.onProgress = [&](Progress progress) { last = progress; };
            files.write(files.assign(scheme), scheme, execution);
            QVERIFY(last.done > 0);
            QCOMPARE(last.done, last.total);
        }
    }
};

} // namespace

QUANTLOUPE_SUITE(QuantizeTest)

} // namespace quantloupe::test

#include "quantize_test.moc"
