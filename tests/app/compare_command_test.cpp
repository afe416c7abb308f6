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
        QCOMPARE(outcome.status, 1);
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

        const QString mapped = compare + "--map dense=fc --allow lost-tensor ";
        const Outcome outcome = program.run(mapped + "--min-sqnr 35");
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out, "2 tensors paired, 6 weights; 1 skipped");
        VERIFY_CONTAINS(outcome.out, "35.4 dB");
        QCOMPARE(program.run(mapped + "--min-sqnr 36").status, 1);
        QCOMPARE(program.run(mapped + "--fail-on warning").status, 0);
        QCOMPARE(program.run(compare + "--map dense=fc --fail-on warning --exclude norm.*").status, 0);
    }

    void aCopyThatLostTensorsFails()
    {
        Program program;
        std::vector<RawTensor> tensors;
        tensors.reserve(21);
        for (unsigned layer = 0; layer < 21; ++layer)
            tensors.push_back(
                floatTensor("l." + std::to_string(layer) + ".weight", {2, 2}, gaussian(4, layer)));
        writeFile(program / "a", safetensorsBytes(tensors));
        writeFile(program / "b", safetensorsBytes({tensors.front()}));
        const Outcome outcome = program.run("compare a b");
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.err, "20 errors");
        VERIFY_CONTAINS(outcome.out, "not faithful");
    }

    void comparingNothingNeverPasses()
    {
        Program program;
        writeComparedModels(program, "fc");
        const Outcome outcome =
            program.run("compare a.safetensors b.safetensors --include norm.* --allow lost-tensor");
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.err, "No tensor was compared");
    }

    void everyTableGivesTheWeightedError()
    {
        Program program;
        writeComparedModels(program, "fc");
        // The one error is in column 0, so the weighted error is 0.125² × 4736 = 74.
        writeFile(program / "i", safetensorsBytes({floatTensor("fc.weight.in_sq", {2}, {4736, 1})}));
        const QString options = " --importance i --exclude norm.*";
        const QString batch =
            program.run("compare a.safetensors b.safetensors absent a.safetensors" + options).out;
        const QStringList table = batch.mid(batch.lastIndexOf("Checkpoint")).split('\n', Qt::SkipEmptyParts);
        QVERIFY2(table.at(0).endsWith("Weighted"), qPrintable(batch));
        QVERIFY2(table.at(table.size() - 3).endsWith(" 74") && table.back().endsWith(" 0"),
                 qPrintable(batch));
        VERIFY_CONTAINS(batch.simplified(), "a weighted error of 74");
        const QString analyses =
            program.run("analyze a.safetensors b.safetensors --scheme fp8" + options).out;
        VERIFY_CONTAINS(analyses.mid(analyses.lastIndexOf("Checkpoint")), "Weighted");

        const QString reports = " --report r.md --report r.html --report r.csv --report r.json --report r.h5";
        QCOMPARE(program.run("compare a.safetensors b.safetensors" + options + reports).status, 0);
        const auto textOf = [&](const char* name) {
            return QString::fromStdString(readFile(program / name));
        };
        VERIFY_CONTAINS(textOf("r.md"), "| **74** |");
        QCOMPARE(textOf("r.html").count(">Weighted error<"), 2);
        VERIFY_CONTAINS(textOf("r.csv"), ",74,");
        COMPARE_JSON(nlohmann::json::parse(readFile(program / "r.json"))["totals"][0]["weighted_error"], 74);
        COMPARE_JSON(program.run("report r.h5 --json").json()["totals"][0]["weighted_error"], 74);
    }
};

} // namespace

QUANTLOUPE_SUITE(CompareCommandTest)

} // namespace quantloupe::test

#include "compare_command_test.moc"
