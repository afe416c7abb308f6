// A command that writes or measures must not end with status 0, or with a wrong figure, on a bad result.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

constexpr float notANumber = std::numeric_limits<float>::quiet_NaN();
constexpr float infinite = std::numeric_limits<float>::infinity();

/// A small Llama whose `extra` tensors replace those of the same name. Its MLP is 192 wide, which groups of
/// 128 do not divide.
void writeSmallLlama(const Program& program, const std::vector<RawTensor>& extra = {})
{
    std::map<std::string, RawTensor> byName;
    const auto add = [&](const std::string& name, const Shape& shape) {
        byName[name] =
            floatTensor(name, shape, gaussian(elementCount(shape), byName.size(), 0.02F), DType::BF16);
    };
    add("model.embed_tokens.weight", {512, 128});
    add("model.norm.weight", {128});
    add("model.layers.0.self_attn.o_proj.weight", {128, 128});
    add("model.layers.0.mlp.up_proj.weight", {320, 128});
    add("model.layers.0.mlp.down_proj.weight", {128, 320});
    for (const RawTensor& tensor : extra)
        byName[tensor.name] = tensor;
    std::vector<RawTensor> tensors;
    tensors.reserve(byName.size());
    for (const auto& [name, tensor] : byName)
        tensors.push_back(tensor);
    writeFile(program / "in/model.safetensors", safetensorsBytes(tensors));
    writeFile(program / "in/config.json", R"({"model_type": "llama", "vocab_size": 512})");
    writeFile(program / "in/tokenizer.json", "{}");
}

std::uint64_t bytesInFolder(const fs::path& folder)
{
    std::uint64_t bytes = 0;
    for (const auto& entry : fs::recursive_directory_iterator(folder))
        bytes += entry.is_regular_file() ? entry.file_size() : 0;
    return bytes;
}

class BadResultsTest : public QObject {
    Q_OBJECT

private slots:
    void refusesToOverflowF16()
    {
        Program program;
        writeSmallLlama(program, {floatTensor("model.norm.weight", {3}, {1, 1e5F, -infinite})});
        const Outcome outcome = program.run("dequantize in --dtype f16 -o out");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "model.norm.weight as F16: 1 finite value would become infinite");
        QCOMPARE(program.entries(), QStringList{"in"});
    }

    void refusesToFlushAMatrixInF16()
    {
        Program program;
        writeSmallLlama(program, {floatTensor("tiny.weight", {2, 2}, {1e-12F, 0, 0, -1e-12F})});
        VERIFY_CONTAINS(program.run("dequantize in --dtype f16 -o out").err,
                        "all its values would become zero");
        QCOMPARE(program.run("dequantize in --dtype bf16 -o out").status, 0);
    }

    void passesMasksAndZeroMatrices()
    {
        Program program;
        writeSmallLlama(program, {floatTensor("model.causal_mask", {2, 2}, {0, -infinite, 0, -3e38F}),
                                  floatTensor("observer.min_val", {1}, {infinite}),
                                  floatTensor("lora_B.weight", {2, 2}, {0, 0, 0, 0})});
        QCOMPARE(program.run("dequantize in --dtype f16 -o plain").status, 0);
        QCOMPARE(program.run("quantize in --scheme int8:channel -o int8").status, 0);
    }

    void failsOnCopyingNan_data()
    {
        QTest::addColumn<QString>("command");
        QTest::addColumn<RawTensor>("tensor");
        const std::vector<float> values{1, notANumber};
        for (const char* command : {"quantize in --scheme int8:channel", "dequantize in"}) {
            for (const DType dtype : {DType::F32, DType::BF16, DType::F16}) {
                QTest::addRow("%s, %s", command, std::string(dtypeName(dtype)).c_str())
                    << command << floatTensor("model.norm.weight", {2}, values, dtype);
            }
            QTest::addRow("%s, F64", command)
                << command << RawTensor{"model.norm.weight", "F64", {2}, bytesOf<double>({1, notANumber})};
        }
    }

    void failsOnCopyingNan()
    {
        QFETCH(QString, command);
        QFETCH(RawTensor, tensor);
        Program program;
        writeSmallLlama(program, {tensor});
        const Outcome outcome = program.run(command + " -o out");
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.err, "model.norm.weight has 1 NaN or infinite value");
        QCOMPARE(program.run(command + " -o allowed --allow nonfinite-weight").status, 0);
    }

    void refusesToQuantizeAWeightToZero()
    {
        Program program;
        const std::string name = "model.layers.0.self_attn.o_proj.weight";
        writeSmallLlama(program, {floatTensor(name, {128, 128}, gaussian(128L * 128, 1, 1e-12F))});
        const Outcome outcome = program.run("quantize in --scheme int4:group32:scale=f16 -o out");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err,
                        "o_proj.weight as int4:group32:scale=f16: all its values would become zero");
        QCOMPARE(program.entries(), QStringList{"in"});
    }

    void failsWhereOnlyAnOutlierSurvives()
    {
        Program program;
        std::vector<float> values = gaussian(128L * 128, 1);
        values[5] = 1e4F;
        writeSmallLlama(program, {floatTensor("model.layers.0.self_attn.o_proj.weight", {128, 128}, values)});
        const Outcome outcome = program.run("quantize in --scheme int8:tensor -o out");
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.err, "turned 16,383 of the 16,384 values");
    }

    void failsOnAnUnfinishedDownload()
    {
        Program program;
        writeSmallLlama(program);
        std::string bytes = readFile(program / "in/model.safetensors");
        bytes.replace(std::size_t{34} * 4096, 65536, 65536, '\0');
        writeFile(program / "in/model.safetensors", bytes);
        QCOMPARE(program.run("check in").status, 1);
        for (const QString command :
             {"quantize in --scheme fp8 --shard-size 1kB", "dequantize in --dtype f32"}) {
            const Outcome outcome = program.run(command + " -o out --force --json");
            QCOMPARE(outcome.status, 1);
            QCOMPARE(outcome.out.count("\"unfinished-download\""), 1);
        }
    }

    void failsOnAModelThatLacksALayer()
    {
        Program program;
        writeSmallLlama(program);
        writeFile(program / "in/config.json", R"({"model_type": "llama", "num_hidden_layers": 2})");
        for (const QString command : {"quantize in --scheme fp8", "dequantize in"}) {
            const Outcome outcome = program.run(command + " -o out --force");
            QCOMPARE(outcome.status, 1);
            VERIFY_CONTAINS(outcome.err, "no tensor is of layer 1");
        }
    }

    void aNormOfZerosIsNoNoise()
    {
        Program program;
        const std::vector<float> tiny(128, 1e-12F);
        writeSmallLlama(program, {floatTensor("model.norm.weight", {128}, tiny, DType::F16)});
        fs::rename(program / "in", program / "copy");
        writeSmallLlama(program, {floatTensor("model.norm.weight", {128}, tiny)});
        QCOMPARE(program.run("dequantize in --dtype f16 -o out").status, 3);
        VERIFY_CONTAINS(program.run("compare in copy").err, "model.norm.weight are too small");
    }

    void keepsWeightsThatItDidNotWrite()
    {
        Program program;
        writeSmallLlama(program);
        fs::copy(program / "in", program / "out");
        for (int run = 0; run < 2; ++run)
            QCOMPARE(program.run("quantize in --scheme fp8 -o out --force").status, 0);
        QCOMPARE(program.entries(), (QStringList{"in", "out", "out.replaced"}));
        QVERIFY(readFile(program / "out.replaced/model.safetensors") ==
                readFile(program / "in/model.safetensors"));
    }

    void leavesOutOtherProgramsSecrets()
    {
        Program program;
        writeSmallLlama(program);
        const std::map<std::string, std::string> files{
            {"config.json", R"({"auto_map": {"AutoModel": "net.Net"}})"},
            {"net.py", "def load(password=None, secret='none'): pass"},
            {"layers/block.py", "api_key = read()"},
            {"db_config.json", R"({"host": "inside"})"},
            {"license_key.txt", "1234"},
            {"README_internal.md", "plans"},
            {"README_zh.md", "api_key=\"your-key-here\""},
            {"utils/upload.py", "DB_PASSWORD = 'made-up-word'"}};
        for (const auto& [name, text] : files)
            writeFile(program / "in" / name, text);
        QCOMPARE(program.run("quantize in --scheme fp8 -o out").status, 0);
        QStringList copied;
        for (const auto& [name, text] : files)
            copied += exists(program / "out" / name) ? QStringList{name.c_str()} : QStringList();
        QCOMPARE(copied.join(' '), "README_zh.md config.json layers/block.py net.py");
    }

    void suggestsTheGlobThatWasMeant_data()
    {
        QTest::addColumn<QString>("line");
        QTest::addColumn<QString>("advice");
        const QString quantize = "quantize in --scheme int8:channel -o out ";
        QTest::newRow("word") << quantize + "--exclude down_proj"
                              << "'*.down_proj.*', which matches 1 tensor";
        QTest::newRow("module") << quantize + "--exclude model.layers.0" << "'model.layers.0.*'";
        QTest::newRow("regex") << quantize + "--exclude re:.*up_proj$" << "'*up_proj.*'";
        QTest::newRow("case") << quantize + "--exclude *.MLP.*" << "'*.mlp.*'";
        QTest::newRow("list") << quantize + "--exclude *up*,*down*" << "an option of its own";
        QTest::newRow("second") << quantize + "--include *.mlp.* --include o_proj" << "'*.o_proj.*'";
        QTest::newRow("rule") << quantize + "--rule down_proj=keep" << "'*.down_proj.*'";
        QTest::newRow("absent") << quantize + "--exclude vision" << "quantloupe inspect";
        QTest::newRow("dequantize") << "dequantize in -o out --exclude down_proj" << "'*.down_proj.*'";
        QTest::newRow("plan") << "plan in --bits 8 --exclude down_proj" << "'*.down_proj.*'";
    }

    void suggestsTheGlobThatWasMeant()
    {
        QFETCH(QString, line);
        QFETCH(QString, advice);
        Program program;
        writeSmallLlama(program);
        const Outcome outcome = program.run(line);
        QCOMPARE(outcome.status, 2);
        VERIFY_CONTAINS(outcome.err, advice);
        QCOMPARE(program.entries(), QStringList{"in"});
    }

    void aPartDoesNotPassForAModel()
    {
        Program program;
        QCOMPARE(program.run("dequantize demo --shard-size 4MB -o whole").status, 0);
        QString shard;
        for (const auto& entry : fs::directory_iterator(program / "whole")) {
            if (entry.path().filename().string().starts_with("model-00001-"))
                shard = QString::fromStdString(entry.path());
        }
        for (const QString& input : {shard, QString("whole --exclude *.layers.1.*")}) {
            QCOMPARE(program.run("dequantize " + input + " -o part --force").status, 0);
            QVERIFY(!exists(program / "part/config.json"));
            QVERIFY(!exists(program / "part/model.safetensors"));
            QCOMPARE(program.run("inspect part").status, 0);
        }
        const Outcome quantized = program.run("quantize " + shard + " --scheme fp8 -o out");
        QCOMPARE(quantized.status, 2);
        VERIFY_CONTAINS(quantized.err, "is one shard of a model");
    }

    void dequantizesToTheTypeOfTheModel_data()
    {
        QTest::addColumn<QString>("dtype");
        QTest::addColumn<QString>("declared");
        QTest::addColumn<QString>("expected");
        QTest::newRow("F16") << "F16" << "float16" << "F16";
        QTest::newRow("BF16 that is declared as F16") << "BF16" << "float16" << "BF16";
        QTest::newRow("F32") << "F32" << "float32" << "F32";
        QTest::newRow("F32 norms alone") << "F32" << "" << "BF16";
    }

    void dequantizesToTheTypeOfTheModel()
    {
        QFETCH(QString, dtype);
        QFETCH(QString, declared);
        QFETCH(QString, expected);
        Program program;
        writeFile(
            program / "in/model.safetensors",
            safetensorsBytes({{"fc.weight", "F8_E4M3", {1, 2}, "\x38\x40"},
                              floatTensor("fc.weight_scale_inv", {1, 1}, {2}),
                              floatTensor("norm.weight", {2}, {1, 1}, *dtypeFromName(dtype.toStdString()))}));
        writeFile(program / "in/config.json",
                  QString(R"({"torch_dtype": "%1", "quantization_config": {"quant_method": "fp8",
                              "weight_block_size": [128, 128]}})")
                      .arg(declared)
                      .toStdString());
        QCOMPARE(program.run("dequantize in -o out").status, 0);
        QCOMPARE(readSafetensors(program / "out/model.safetensors").at("fc.weight").dtype,
                 expected.toStdString());
    }

    void analysisGivesTheSizeThatIsWritten()
    {
        Program program;
        writeSmallLlama(program);
        const nlohmann::json analysis =
            program.run("analyze in --scheme int4:group128,fp8,nf4 --report saved.h5 --json").json();
        QCOMPARE(program.run("quantize in --scheme int4:group128 -o int4").status, 0);
        QCOMPARE(program.run("quantize in --scheme fp8 -o fp8").status, 0);
        COMPARE_JSON(analysis["totals"][0]["written_bytes"], bytesInFolder(program / "int4"));
        COMPARE_JSON(analysis["totals"][1]["written_bytes"], bytesInFolder(program / "fp8"));
        QVERIFY(analysis["totals"][2].at("written_bytes").is_null());

        const nlohmann::json& down = analysis["tensors"][1];
        COMPARE_JSON(down["name"], "model.layers.0.mlp.down_proj.weight");
        QVERIFY(down["results"][0].contains("kept") && !down["results"][1].contains("kept"));
        for (const nlohmann::json& result : analysis["tensors"][0]["results"])
            COMPARE_JSON(result.at("kept"), "an embedding");
        COMPARE_JSON(program.run("report saved.h5 --json").json(), analysis);
    }

    void theVerdictLeavesOutWhatIsKept()
    {
        Program program;
        std::vector<float> values = gaussian(512L * 128, 1);
        for (std::size_t at = 0; at < values.size(); at += 128)
            values[at] = 12;
        writeSmallLlama(program, {floatTensor("model.embed_tokens.weight", {512, 128}, values)});
        const QString summary = program.run("analyze in --scheme int4:group128").out.simplified();
        QVERIFY2(!summary.contains("embed_tokens"), qPrintable(summary));
        VERIFY_CONTAINS(summary, "2 tensors would stay unquantized");
        QCOMPARE(program.run("analyze in --scheme int4:group128 --min-sqnr 15").status, 0);
        QCOMPARE(program.run("analyze in --scheme int4:group128 --min-sqnr 15 --include *embed*").status, 1);
    }

    void aQuantizedInputIsNotCalledLossless()
    {
        Program program;
        writeSmallLlama(program);
        QCOMPARE(program.run("quantize in --scheme fp8 -o fp8").status, 0);
        VERIFY_CONTAINS(program.run("analyze fp8 --scheme fp8").out.simplified(), "is quantized already");
    }

    void quantizesByAPlanOfTheFirstRelease()
    {
        const auto plan = fs::path(QT_TESTCASE_SOURCEDIR "/samples/plan1.json");
        Program program;
        writeFile(program / "plan.json", readFile(plan));
        const nlohmann::json planned = nlohmann::json::parse(readFile(plan));
        const nlohmann::json written =
            program.run("quantize demo --plan plan.json -o out --dry-run --json").json();
        QCOMPARE(written["tensors"].size(), planned["tensors"].size());
        for (std::size_t index = 0; index < planned["tensors"].size(); ++index)
            COMPARE_JSON(written["tensors"][index]["results"][0]["scheme"],
                         planned["tensors"][index]["scheme"]);
    }

    void takesSchemesAsPeopleTypeThem_data()
    {
        QTest::addColumn<QString>("typed");
        QTest::addColumn<QString>("usual");
        QTest::addColumn<QString>("remark");
        QTest::newRow("W4A16") << "W4A16" << "int4:group128" << "W4A16 is taken as int4:group128.";
        QTest::newRow("W4A16_ASYM") << "w4a16-asym" << "int4:group128:asym" << "taken as";
        QTest::newRow("W4A16_G64") << "W4A16_G64" << "int4:group64" << "taken as int4:group64.";
        QTest::newRow("W8A8-FP8") << "W8A8-FP8" << "e4m3:channel" << "activations";
        QTest::newRow("W8A8") << "W8A8" << "int8:channel" << "activations";
        QTest::newRow("W4A8") << "W4A8" << "int4:group128" << "activations";
        QTest::newRow("FP8_DYNAMIC") << "FP8_DYNAMIC" << "e4m3:channel" << "activations";
        QTest::newRow("fp8_e4m3") << "fp8_e4m3" << "e4m3:tensor" << "taken as e4m3:tensor";
        QTest::newRow("float8_e4m3fn") << "float8_e4m3fn:channel" << "e4m3:channel" << "";
        QTest::newRow("int4-g128") << "int4-g128" << "int4:group128" << "";
        QTest::newRow("int4g32") << "INT4g32_asym" << "int4:group32:asym" << "";
    }

    void takesSchemesAsPeopleTypeThem()
    {
        QFETCH(QString, typed);
        QFETCH(QString, usual);
        QFETCH(QString, remark);
        Program program;
        writeSmallLlama(program);
        nlohmann::json analysis = program.run("analyze in --json --scheme " + typed + "," + usual).json();
        for (const char* key : {"sqnr_db", "bytes", "written_bytes"})
            COMPARE_JSON(analysis["totals"][0][key], analysis["totals"][1][key]);
        const nlohmann::json written = program.run("quantize in -o out --json --scheme " + typed).json();
        for (const nlohmann::json& findings : {analysis["findings"], written["findings"]}) {
            const QString text = QString::fromStdString(findings.dump());
            QCOMPARE(text.contains("scheme-taken-as"), !remark.isEmpty());
            VERIFY_CONTAINS(text, remark);
        }
    }

    void takesUnitsAndTheHomeFolder()
    {
        Program program;
        writeSmallLlama(program);
        program.setVariable("HOME", QString::fromStdString(program / "home"));
        QCOMPARE(program.run("analyze in --scheme fp8 --min-sqnr 30dB --report=~/private/loss.md").status, 0);
        QVERIFY(readFile(program / "home/private/loss.md").find("private") == std::string::npos);
        QCOMPARE(program.run("analyze in --scheme fp8 --min-sqnr \"40 DB\"").status, 1);
        QCOMPARE(program.run("analyze in --scheme fp8 --min-sqnr 30bits").status, 2);
        QCOMPARE(program.run("plan in --bits 8.5bpw --scheme int8:channel").status, 0);
        QCOMPARE(program.run("quantize in --scheme fp8 --output=~/out").status, 0);
        QVERIFY(exists(program / "home/out/config.json"));
        QCOMPARE(program.entries(), (QStringList{"home", "in"}));
    }
};

} // namespace

QUANTLOUPE_SUITE(BadResultsTest)

} // namespace quantloupe::test

#include "bad_results_test.moc"
