#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

/// In int8 by channel its scales are 1 and 2, and its one error is 0.25.
void writeModelToQuantize(const Program& program)
{
    writeFile(program / "in.safetensors",
              safetensorsBytes({floatTensor("fc.weight", {2, 2}, {127, 3.25F, -254, 8}),
                                floatTensor("norm.weight", {2}, {1, 1})}));
}

class QuantizeCommandTest : public QObject {
    Q_OBJECT

private slots:
    void writesTheQuantizationDocument()
    {
        Program program;
        writeModelToQuantize(program);
        const QString line = "quantize in.safetensors --scheme INT8:channel -o out --json";
        const nlohmann::json planned = program.run(line + " --dry-run").json();
        QCOMPARE(program.entries(), QStringList{"in.safetensors"});
        QVERIFY(!planned["tensors"][0]["results"][0].contains("max_abs_error"));

        const nlohmann::json written = program.run(line).json();
        COMPARE_JSON(written["schema"], "quantloupe.quantization/1");
        COMPARE_JSON(written["layout"], "compressed-tensors");
        COMPARE_JSON(written["files"], planned["files"]);
        COMPARE_JSON(written["skipped"][0]["name"], "norm.weight");
        const nlohmann::json& result = written["tensors"][0]["results"][0];
        COMPARE_JSON(result["scheme"], "INT8:channel");
        COMPARE_JSON(result["mse"], 0.015625);
        QCOMPARE(program.run(line).status, 3);
        QCOMPARE(program.run(line + " --force").status, 0);
    }

    void sumsUpTheDemo()
    {
        Program program;
        const Outcome outcome =
            program.run("quantize demo --scheme int4:group32 --rule *down_proj*=e4m3:channel -o out");
        QCOMPARE(outcome.status, 0);
        for (const char* part :
             {"Wrote ", "int4:group32", "e4m3:channel", " dB", "an embedding", "vllm serve"})
            VERIFY_CONTAINS(outcome.out, part);
        QCOMPARE(program.run("check out --fail-on warning").status, 0);
    }

    void theDemosTokenizerIsWrittenAndCompared()
    {
        Program program;
        QCOMPARE(program.run("quantize demo --scheme fp8 -o out").status, 0);
        QCOMPARE(program.run("compare demo out --fail-on warning").status, 0);
        QVERIFY(remove(program / "out/tokenizer.json"));
        VERIFY_CONTAINS(program.run("compare demo out").out, "the copy has none");
    }

    void followsAPlan()
    {
        Program program;
        writeModelToQuantize(program);
        writeFile(program / "plan.json", R"({"tensors": [{"name": "fc.weight", "scheme": "e4m3:channel"}]})");
        QCOMPARE(program.run("quantize in.safetensors --plan plan.json -o out").status, 0);
        QCOMPARE(readSafetensors(program / "out/model.safetensors")["fc.weight"].dtype, "F8_E4M3");
    }

    void aFailedGateKeepsTheOutput()
    {
        Program program;
        writeModelToQuantize(program);
        const Outcome outcome =
            program.run("quantize in.safetensors --scheme int8:channel -o out --min-sqnr 70");
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.err, "fc.weight under int8:channel keeps 61.11 dB");
        QVERIFY(exists(program / "out/model.safetensors"));
    }

    void refusesWrongUsageBeforeAnyWork()
    {
        Program program;
        for (const auto& [options, cause] :
             std::map<QString, QString>{{"", "Say what to write"},
                                        {"--scheme fp8,nvfp4", "one --scheme"},
                                        {"--scheme fp8 --plan plan.json", "not both"},
                                        {"--scheme nf4", "nf4"},
                                        {"--scheme fp8 --dry-run --min-sqnr 30", "measures nothing"}}) {
            const Outcome outcome = program.run("quantize demo -o out " + options);
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err, cause);
        }
        QVERIFY(program.entries().empty());
    }
};

} // namespace

QUANTLOUPE_SUITE(QuantizeCommandTest)

} // namespace quantloupe::test

#include "quantize_command_test.moc"
