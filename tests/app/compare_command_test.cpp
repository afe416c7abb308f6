#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

/// The copy has the E4M3 codes of 1, 2, -1 and 0 with a scale of 3: one error, of 0.125.
void writeComparedModels(const Program& program, const std::string& module)
{
    writeFile(
        program / "a.safetensors",
        safetensorsBytes({floatTensor("fc.weight", {2, 2}, {3.125F, 6, -3, 0}),
                          floatTensor("fc.bias", {2}, {1, 2}), floatTensor("norm.weight", {2}, {1, 1})}));
    writeFile(program / "b.safetensors",
              safetensorsBytes({{module + ".weight", "F8_E4M3", {2, 2}, std::string("\x38\x40\xB8\x00", 4)},
                                floatTensor(module + ".weight_scale", {}, {3}),
                                floatTensor(module + ".bias", {2}, {1, 2})}));
}

class CompareCommandTest : public QObject {
    Q_OBJECT

private slots:
    void writesTheAnalysisDocument()
    {
        Program program;
        writeComparedModels(program, "model.fc");
        const Outcome outcome = program.run("compare a.safetensors b.safetensors --json");
        QCOMPARE(outcome.status, 0);
        nlohmann::json document = outcome.json();
        COMPARE_JSON(document["schema"], "quantloupe.analysis/1");
        COMPARE_JSON(document["totals"][0]["scheme"], "all");
        COMPARE_JSON(document["tensors"][0]["results"][0]["cause"], "identical");
        nlohmann::json& weight = document["tensors"][1];
        COMPARE_JSON(weight["dtype"], "F32");
        COMPARE_JSON(weight["other_names"][0], "model.fc.weight");
        COMPARE_JSON(weight["results"][0]["scheme"], "fp8-tensor");
        COMPARE_JSON(weight["results"][0]["bits_per_weight"], 16);
        COMPARE_JSON(weight["results"][0]["mse"], 0.125 * 0.125 / 4);
        COMPARE_JSON(document["skipped"][0]["name"], "norm.weight");
        COMPARE_JSON(document["findings"][0]["code"], "lost-tensor");
    }

    void summarizesAndGates()
    {
        Program program;
        writeComparedModels(program, "dense");
        const QString compare = "compare a.safetensors b.safetensors ";
        const Outcome unmapped = program.run(compare);
        QCOMPARE(unmapped.status, 1);
        VERIFY_CONTAINS(unmapped.err, "--map");
        QCOMPARE(program.run(compare + "--map dense").status, 2);
        QCOMPARE(program.run("compare a.safetensors").status, 2);

        const QString mapped = compare + "--map dense=fc ";
        const Outcome outcome = program.run(mapped + "--min-sqnr 35");
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out, "2 tensors paired, 6 weights; 1 skipped");
        VERIFY_CONTAINS(outcome.out, "35.4 dB");
        QCOMPARE(program.run(mapped + "--min-sqnr 36").status, 1);
        QCOMPARE(program.run(mapped + "--fail-on warning").status, 1);
        QCOMPARE(program.run(mapped + "--fail-on warning --allow lost-tensor").status, 0);
        QCOMPARE(program.run(mapped + "--fail-on warning --exclude norm.*").status, 0);
    }
};

} // namespace

QUANTLOUPE_SUITE(CompareCommandTest)

} // namespace quantloupe::test

#include "compare_command_test.moc"
