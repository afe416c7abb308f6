// Layouts of other tools that reuse our decoders. Those that their own tool wrote are in opening/samples.

#include "core/checks/check.h"
#include "core/compute/backends.h"
#include "core/writing/dequantize.h"
#include "tests/support/models.h"
#include "tests/support/suite.h"

#include <QTest>
#include <nlohmann/json.hpp>

using namespace quantloupe;

namespace {

using ToolArrays = std::vector<test::RawTensor>;

/// A folder with one file of weights, and any JSON files.
class ToolFolder {
public:
    ToolFolder(const ToolArrays& arrays, const std::map<std::string, std::string>& files)
    {
        test::writeFile(path() / "model.safetensors", test::safetensorsBytes(arrays));
        for (const auto& [name, text] : files)
            test::writeFile(path() / name, text);
    }

    static ToolFolder withSettings(const ToolArrays& arrays, const std::string& settings)
    {
        return {arrays, {{"config.json", "{\"quantization_config\": " + settings + "}"}}};
    }

    fs::path path() const { return m_scratch / "in"; }

private:
    test::Scratch m_scratch;
};

test::RawTensor filledBytes(std::string name, const char* dtype, const Shape& shape, int byte, int width = 1)
{
    return {std::move(name), dtype, shape, std::string(elementCount(shape) * width, static_cast<char>(byte))};
}

test::RawTensor constantFloats(std::string name, const Shape& shape, float value)
{
    return test::floatTensor(std::move(name), shape, std::vector(elementCount(shape), value));
}

test::RawTensor comfyMarker(const std::string& text)
{
    return {"p.comfy_quant", "U8", {std::ssize(text)}, text};
}

/// The layout and the last value of each tensor, or why the folder cannot be read.
QString lastValues(const fs::path& folder)
{
    try {
        QStringList found;
        const auto model = Checkpoint::open(folder);
        for (const auto& tensor : model->tensors) {
            const Extent matrix = tensor->info().storedExtent();
            float value = 0;
            DecodeContext context;
            tensor->decode({0, matrix.rows - 1, matrix.cols - 1, 1, 1}, &value, context);
            found << QString("%1 %2").arg(tensor->info().layout.c_str()).arg(value);
        }
        return found.join(", ");
    } catch (const Error& error) {
        return error.what();
    }
}

QString lastValues(const ToolArrays& arrays, const std::string& settings = "null")
{
    return lastValues(ToolFolder::withSettings(arrays, settings).path());
}

/// The messages of the warnings and errors that `check` has for the headers.
QString alarmsOf(const fs::path& folder)
{
    QStringList messages;
    const CheckResult result =
        check(*Checkpoint::salvage(folder), {.headersOnly = true}, {openBackend({"cpu"})});
    for (const Finding& finding : result.findings) {
        if (finding.severity != Severity::Note)
            messages << finding.message.c_str();
    }
    return messages.join('\n');
}

QString alarmsOf(const ToolArrays& arrays, const std::string& settings)
{
    return alarmsOf(ToolFolder::withSettings(arrays, settings).path());
}

std::string methodSettings(const std::string& method, const std::string& rest = "")
{
    return "{\"quant_method\": \"" + method + '"' + (rest.empty() ? "" : ", ") + rest + "}";
}

std::string quarkSettings(const std::string& weight, const std::string& rest = "\"exclude\": []")
{
    return methodSettings("quark", "\"global_quant_config\": {\"weight\": " + weight +
                                       ", \"input_tensors\": {\"is_dynamic\": false}}, " + rest);
}

/// One torchao tensor, `p.weight`, with the metadata that describes it.
QString torchaoOutcome(const ToolArrays& arrays, const std::string& description)
{
    Config header{{"__metadata__", {{"tensor_names", "[\"p.weight\"]"}, {"p.weight", description}}}};
    std::string data;
    for (const test::RawTensor& array : arrays) {
        header[array.name] = {{"dtype", array.dtype},
                              {"shape", array.shape},
                              {"data_offsets", {data.size(), data.size() + array.bytes.size()}}};
        data += array.bytes;
    }
    const test::Scratch folder;
    test::writeFile(folder / "model.safetensors", test::safetensorsBytes(header.dump(), data));
    return lastValues(folder.path());
}

} // namespace

class OtherToolsTest : public QObject {
    Q_OBJECT

    // 0x3C is 1.5 in E4M3; 0x72 is 1 and then 6 in E2M1; 0x40 is 2 in E4M3; 128 is 2 in E8M0.
    const test::RawTensor m_fp8 = filledBytes("p.weight", "F8_E4M3", {130, 256}, 0x3C);
    const test::RawTensor m_int8 = filledBytes("p.weight", "I8", {2, 16}, 0xFD);
    const test::RawTensor m_rowScales = test::floatTensor("p.weight_scale", {2, 1}, {1, 2});
    const ToolArrays m_nvfp4{filledBytes("q.weight", "U8", {128, 32}, 0x72),
                             filledBytes("q.weight_scale", "F8_E4M3", {128, 4}, 0x40),
                             constantFloats("q.weight_scale_2", {}, 4)};
    const ToolArrays m_gptq{filledBytes("p.qweight", "I32", {8, 8}, 0xBB, 4),
                            filledBytes("p.qzeros", "I32", {2, 1}, 0x77, 4),
                            constantFloats("p.scales", {2, 8}, 2)};
    const std::string m_quarkFp8 = "{\"dtype\": \"fp8_e4m3\", \"qscheme\": \"per_tensor\"}";
    const fs::path m_samples = QT_TESTCASE_SOURCEDIR "/opening/samples";

private slots:
    void exponentsMayBeLabelledU8()
    {
        const std::string blocks = methodSettings("fp8", "\"weight_block_size\": [128, 128]");
        QCOMPARE(lastValues({m_fp8, filledBytes("p.weight_scale_inv", "U8", {2, 2}, 128)}, blocks),
                 "fp8-block 3");
        QCOMPARE(lastValues({m_fp8, filledBytes("p.scale", "U8", {2, 2}, 126)}, blocks), "deepseek-fp8 0.75");
    }

    void mxfp8IsAMethod()
    {
        const ToolArrays arrays{m_fp8, filledBytes("p.weight_scale_inv", "U8", {130, 8}, 128)};
        const std::string settings = methodSettings("mxfp8", "\"weight_block_size\": [1, 32]");
        QCOMPARE(lastValues(arrays, settings), "mxfp8 3");
        QCOMPARE(lastValues(arrays, methodSettings("mxfp8")), "mxfp8 3");
        QCOMPARE(alarmsOf(arrays, settings), "");
    }

    void modelOptHasSeveralNames()
    {
        QCOMPARE(lastValues(m_nvfp4, methodSettings("modelopt_fp4")), "modelopt-nvfp4 48");
        const auto withScale = [&](const Shape& shape, const std::string& algorithm) {
            return lastValues({m_fp8, test::floatTensor("p.weight_scale", shape, {1, 2, 3, 4})},
                              methodSettings("modelopt", "\"quant_algo\": \"" + algorithm + '"'));
        };
        QCOMPARE(withScale({2, 1, 2, 1}, "fp8_pb_wo"), "modelopt-fp8-block 6");
        QCOMPARE(withScale({2, 2}, "FP8_PB_WO"), "modelopt-fp8-block 6");
        QCOMPARE(withScale({2, 1, 2, 1}, "MIXED_PRECISION"), "modelopt-fp8-block 6");
        VERIFY_CONTAINS(withScale({4, 1, 1, 1}, "FP8_PB_WO"), "needs [2, 2]");
        VERIFY_CONTAINS(withScale({2, 2}, "INT8_PB_WO"), "ModelOpt's INT8_PB_WO");
    }

    void modelOptMayLieBesideDeepSeeksFp8()
    {
        ToolArrays arrays = m_nvfp4;
        arrays.push_back(m_fp8);
        arrays.push_back(filledBytes("p.scale", "F8_E8M0", {2, 2}, 128));
        const std::string mixed =
            methodSettings("fp8", "\"quant_algo\": \"MIXED_PRECISION\", \"ignore\": [\"p\"]");
        QCOMPARE(lastValues(arrays, mixed), "deepseek-fp8 3, modelopt-nvfp4 48");
        QCOMPARE(alarmsOf(arrays, mixed), "");

        const ToolFolder folder = ToolFolder::withSettings(arrays, methodSettings("fp8"));
        VERIFY_CONTAINS(lastValues(folder.path()), "swizzled");
        test::writeFile(folder.path() / "hf_quant_config.json",
                        "{\"quantization\": {\"quant_algo\": \"NVFP4\"}}");
        QCOMPARE(lastValues(folder.path()), "deepseek-fp8 3, modelopt-nvfp4 48");
    }

    void sglangsInt8HasAScaleForEachChannel()
    {
        const std::string settings = methodSettings("w8a8_int8");
        QCOMPARE(lastValues({m_int8, m_rowScales}, settings), "sglang-int8-channel -6");
        QCOMPARE(alarmsOf({m_int8, m_rowScales}, settings), "");
        VERIFY_CONTAINS(lastValues({m_int8}, settings), "scale is missing");
        VERIFY_CONTAINS(
            lastValues({m_int8, m_rowScales, constantFloats("p.weight_offset", {2, 1}, 1)}, settings),
            "zero points");
    }

    void mistralNamesItsScalesQscale()
    {
        const test::RawTensor inputScale = constantFloats("p.qscale_act", {}, 1);
        QCOMPARE(lastValues({m_fp8, constantFloats("p.qscale_weight", {}, 4), inputScale}),
                 "mistral-fp8-tensor 6");
        VERIFY_CONTAINS(
            lastValues({constantFloats("p.weight", {2, 2}, 1), constantFloats("p.qscale_weight", {}, 4)}),
            "yet it has a scale");

        const std::string params = "{\"dim\": 256, \"quantization\": {\"qformat_weight\": \"fp8_e4m3\"}}";
        const test::RawTensor scale = constantFloats("p.qscale_weight", {}, 4);
        QCOMPARE(alarmsOf(ToolFolder({m_fp8, scale, inputScale}, {{"params.json", params}}).path()), "");
        VERIFY_CONTAINS(alarmsOf(ToolFolder({m_fp8, scale}, {{"params.json", params}}).path()),
                        "static activations");
    }

    void mistralsParamsGiveTheBlockAndAreMadePlain()
    {
        const ToolFolder folder(
            {m_fp8, test::floatTensor("p.qscale_weight", {2, 1}, {1, 2})},
            {{"params.json", "{\"dim\": 256, \"quantization\": {\"qformat_weight\": \"fp8_e4m3\", "
                             "\"qscheme_weight\": \"BLOCK\", \"qscheme_act\": \"BLOCK\", "
                             "\"block_size_out\": 128, \"block_size_in\": 256}}"}});
        QCOMPARE(lastValues(folder.path()), "mistral-fp8-block 3");
        const test::Scratch output;
        dequantize(*Checkpoint::open(folder.path()), {{output / "out"}}, {openBackend({"cpu"})});
        QCOMPARE(lastValues(output / "out"), "plain 3");
        QCOMPARE(readConfig(output / "out/params.json").dump(), "{\"dim\":256}");
        QVERIFY(!fs::exists(output / "out/config.json"));
    }

    void autoRoundNamesItsPacking()
    {
        const auto settings = [](const std::string& rest) {
            return methodSettings("auto-round", "\"bits\": 4, \"group_size\": 32, \"sym\": true, " + rest);
        };
        const std::string version1 = settings("\"packing_format\": \"auto_round:auto_gptq\"");
        const std::string version2 = settings("\"packing_format\": \"auto_round\"");
        QCOMPARE(lastValues(m_gptq, version1), "gptq 6");
        QCOMPARE(lastValues(m_gptq, version2), "gptq 8");
        QCOMPARE(alarmsOf(m_gptq, version1), "");
        VERIFY_CONTAINS(alarmsOf(m_gptq, version2), "as symmetric GPTQ v1 does");
        QCOMPARE(lastValues({filledBytes("p.qweight", "I32", {64, 1}, 0xBB, 4), m_gptq[1], m_gptq[2]},
                            settings("\"packing_format\": \"auto_round:auto_awq\"")),
                 "awq 8");
        VERIFY_CONTAINS(lastValues(m_gptq, settings("\"packing_format\": \"auto_round:mlx\"")),
                        "auto-round in the packing auto_round:mlx");
        VERIFY_CONTAINS(lastValues(m_gptq, settings("\"extra_config\": {\"p\": {\"data_type\": \"mx_fp\"}}")),
                        "auto-round's data type mx_fp");
        VERIFY_CONTAINS(lastValues(m_gptq, settings("\"rotation_config\": {\"block_size\": 32}")),
                        "rotations");
    }

    void quarksFp8IsCheckedLikeOthers()
    {
        const std::string stem = "model.layers.0.self_attn.";
        ToolArrays arrays{filledBytes(stem + "o_proj.weight", "F8_E4M3", {8, 32}, 0x3C),
                          constantFloats(stem + "o_proj.weight_scale", {}, 1),
                          constantFloats(stem + "prob_output_scale", {}, 1)};
        VERIFY_CONTAINS(alarmsOf(arrays, quarkSettings(m_quarkFp8)), "has no input_scale");
        arrays.push_back(constantFloats(stem + "o_proj.input_scale", {}, 1));
        QCOMPARE(alarmsOf(arrays, quarkSettings(m_quarkFp8)), "");
        QCOMPARE(test::openQuantized(arrays, quarkSettings(m_quarkFp8))->tensors.size(), 1);
        arrays.push_back(constantFloats("model.layers.0.mlp.down_proj.weight", {8, 32}, 1));
        VERIFY_CONTAINS(alarmsOf(arrays, quarkSettings(m_quarkFp8)), "does not list it");
        QCOMPARE(alarmsOf(arrays, quarkSettings(m_quarkFp8, "\"exclude\": [\"model.*.down_proj\"]")), "");
    }

    void quarksBlocksAreOfTheDeclaredSize()
    {
        QCOMPARE(lastValues({m_fp8, test::floatTensor("p.weight_scale", {3, 1}, {1, 2, 4})},
                            quarkSettings("{\"dtype\": \"fp8_e4m3\", \"qscheme\": \"per_block\", "
                                          "\"block_size\": [64, 256]}")),
                 "quark-fp8-block 6");
    }

    void quarksOtherFormatsAreRefusedByName()
    {
        const ToolArrays arrays{m_int8, m_rowScales};
        VERIFY_CONTAINS(lastValues(arrays, quarkSettings("{\"dtype\": \"uint4\"}")), "Quark's uint4");
        VERIFY_CONTAINS(lastValues(arrays, quarkSettings("[{}, {}]")), "two stages");
        VERIFY_CONTAINS(
            lastValues({m_fp8, constantFloats("p.weight_quantizer.scale", {}, 1)}, quarkSettings(m_quarkFp8)),
            "scales in memory");
        VERIFY_CONTAINS(lastValues(arrays, quarkSettings("{\"dtype\": \"fp4\", \"group_size\": 16}")),
                        "other than MXFP4");
        VERIFY_CONTAINS(
            lastValues(arrays, quarkSettings("{\"dtype\": \"fp8_e4m3\", \"qscheme\": \"per_channel\", "
                                             "\"ch_axis\": 1}")),
            "another axis");
        VERIFY_CONTAINS(
            lastValues(arrays, quarkSettings(m_quarkFp8,
                                             "\"algo_config\": [{\"name\": \"rotation\", \"r4\": true}]")),
            "online rotations");
    }

    void comfyUisInt8MayBeRotated()
    {
        // The last column of the 4x4 matrix is (-1, 1, 1, 1) / 2.
        const test::RawTensor codes{
            "p.weight", "I8", {2, 4}, test::bytesOf<std::int8_t>({0, 0, 0, 0, 1, 2, 4, 8})};
        const auto with = [&](const std::string& settings) {
            return lastValues(
                {codes, m_rowScales, comfyMarker("{\"format\": \"int8_tensorwise\"" + settings + "}")});
        };
        QCOMPARE(with(""), "comfyui-int8 16");
        QCOMPARE(with(", \"convrot\": true, \"convrot_groupsize\": 4"), "comfyui-int8 13");
        QCOMPARE(with(", \"params\": {\"convrot\": true, \"convrot_groupsize\": 4}"), "comfyui-int8 13");
        VERIFY_CONTAINS(with(", \"convrot\": true"), "groups of 256");
        VERIFY_CONTAINS(with(", \"convrot\": true, \"convrot_groupsize\": 2"), "power of 4");
        VERIFY_CONTAINS(with(", \"convrot\": true, \"convrot_groupsize\": 0"), "power of 4");
    }

    void aComfyUiMarkerNeedsItsFormat()
    {
        VERIFY_CONTAINS(alarmsOf({m_int8, m_rowScales, comfyMarker("{\"convrot\": false}")}, "null"),
                        "no format");
        QCOMPARE(alarmsOf({m_int8, m_rowScales, comfyMarker("{\"format\": \"int8_tensorwise\"}")}, "null"),
                 "");
    }

    void torchaosCodesNeverPassForValues()
    {
        const test::RawTensor codes = filledBytes("p._weight_qdata", "I8", {2, 16}, 9);
        const test::RawTensor scale = test::floatTensor("p._weight_scale", {2, 1}, {1, 2});
        const auto described = [](const std::string& type, const std::string& rest) {
            return "{\"_type\": \"" + type + "\", \"_data\": {\"block_size\": [1, 16]" + rest + "}";
        };
        QCOMPARE(torchaoOutcome({codes, scale}, described("Int8Tensor", "}")), "torchao-int8-channel 18");
        VERIFY_CONTAINS(torchaoOutcome({codes}, described("Int8Tensor", "}")), "scale is missing");
        VERIFY_CONTAINS(
            torchaoOutcome({codes, scale},
                           described("Int8Tensor", "}, \"_tensor_data_names\": [\"zero_point\"]")),
            "zero_point is missing");
        VERIFY_CONTAINS(torchaoOutcome({codes, scale}, described("Float8Tensor", "}")), "not F8_E4M3");
        VERIFY_CONTAINS(
            torchaoOutcome({codes, scale}, described("IntxUnpackedToInt8Tensor",
                                                     ", \"target_dtype\": {\"_data\": \"int4\"}}")),
            "no code of 4 bits");
        VERIFY_CONTAINS(torchaoOutcome({codes, scale}, described("Int4TilePackedTo4dTensor", "}")),
                        "torchao's Int4TilePackedTo4dTensor, which quantloupe does not read");
        VERIFY_CONTAINS(lastValues({codes, scale}), "not the metadata");
    }

    void samplesRaiseNoAlarmAndBecomePlain_data()
    {
        QTest::addColumn<QString>("sample");
        for (const char* name : {"auto-round-sym", "auto-round-asym-mixed", "comfyui-int8", "comfyui-mxfp8",
                                 "comfyui-nvfp4", "quark", "torchao"})
            QTest::newRow(name) << name;
    }

    void samplesRaiseNoAlarmAndBecomePlain()
    {
        QFETCH(QString, sample);
        const fs::path folder = m_samples / sample.toStdString() / "checkpoint";
        QCOMPARE(alarmsOf(folder), "");
        const test::Scratch output;
        dequantize(*Checkpoint::open(folder), {{output / "out"}}, {openBackend({"cpu"})});
        const auto plain = Checkpoint::open(output / "out");
        QVERIFY(!plain->config->contains("quantization_config"));
        QCOMPARE(plain->metadata.size(), 2); // The format, and the writer.
        QVERIFY(std::ranges::none_of(plain->tensors,
                                     [](const auto& tensor) { return tensor->info().quantized; }));
    }
};

QUANTLOUPE_SUITE(OtherToolsTest)
#include "other_tools_test.moc"
