// Each job gives the same result through the installed library and through the command line.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <quantloupe/model.h>

#include <QTest>

#include <array>

namespace quantloupe::test {
namespace {

template <typename T>
nlohmann::json valueOrNull(const std::optional<T>& value)
{
    return value ? nlohmann::json(*value) : nlohmann::json();
}

/// The document with only the keys that `shape` has, at every depth. A key that it lacks becomes null.
nlohmann::json cutToShape(const nlohmann::json& document, const nlohmann::json& shape)
{
    nlohmann::json cut = document;
    if (shape.is_object() && document.is_object()) {
        cut = nlohmann::json::object();
        for (const auto& [key, value] : shape.items())
            cut[key] = cutToShape(document.value(key, nlohmann::json()), value);
    } else if (shape.is_array() && document.is_array() && shape.size() == document.size()) {
        for (std::size_t index = 0; index < shape.size(); ++index)
            cut[index] = cutToShape(document[index], shape[index]);
    }
    return cut;
}

nlohmann::json libraryJson(const std::vector<ModelAnalysis::Finding>& findings)
{
    constexpr std::array severities{"note", "warning", "error"};
    nlohmann::json json = nlohmann::json::array();
    for (const ModelAnalysis::Finding& finding : findings) {
        json.push_back(
            {{"code", finding.code},
             {"severity", severities.at(static_cast<std::size_t>(finding.severity))},
             {"tensor", valueOrNull(finding.tensor)},
             {"message", finding.message},
             {"remedy", finding.remedy.empty() ? nlohmann::json() : nlohmann::json(finding.remedy)}});
    }
    return json;
}

nlohmann::json libraryJson(const ModelAnalysis::Loss& loss)
{
    return {{"bits_per_weight", valueOrNull(loss.bitsPerWeight)},
            {"sqnr_db", valueOrNull(loss.sqnrDb)},
            {"weighted_error", valueOrNull(loss.weightedError)},
            {"written_bytes", valueOrNull(loss.writtenBytes)},
            {"kept", loss.whyKept.empty() ? nlohmann::json() : nlohmann::json(loss.whyKept)}};
}

nlohmann::json libraryJson(const ModelAnalysis& analysis)
{
    nlohmann::json json{{"findings", libraryJson(analysis.findings)}, {"skipped", nlohmann::json::array()}};
    for (const ModelAnalysis::Measured& tensor : analysis.tensors) {
        nlohmann::json entry{{"name", tensor.name}};
        for (const ModelAnalysis::Loss& loss : tensor.results)
            entry["results"].push_back(libraryJson(loss));
        if (!tensor.copyLayout.empty()) {
            entry["other_names"] = tensor.copyNames;
            entry["results"][0].update({{"scheme", tensor.copyLayout},
                                        {"cause", tensor.cause},
                                        {"expected_sqnr_db", valueOrNull(tensor.expectedSqnrDb)}});
        }
        json["tensors"].push_back(entry);
    }
    for (const ModelAnalysis::Loss& total : analysis.totals)
        json["totals"].push_back(libraryJson(total));
    for (const ModelAnalysis::Skipped& tensor : analysis.skipped)
        json["skipped"].push_back({{"name", tensor.name}, {"reason", tensor.reason}});
    return json;
}

nlohmann::json libraryJson(const ModelCheck& check)
{
    return {{"verdict", check.verdict},
            {"tensor_count", check.tensorCount},
            {"bytes_scanned", check.bytesScanned},
            {"tensor_parallel_sizes", valueOrNull(check.tensorParallelSizes)},
            {"not_checked", check.notChecked},
            {"findings", libraryJson(check.findings)}};
}

nlohmann::json libraryJson(const ModelPlan& plan)
{
    nlohmann::json json{
        {"layout", plan.layout},   {"bytes", plan.bytes}, {"bits_per_weight", plan.bitsPerWeight},
        {"measure", plan.measure}, {"error", plan.error}, {"findings", libraryJson(plan.findings)}};
    for (const ModelPlan::Choice& choice : plan.tensors)
        json["tensors"].push_back(
            {{"name", choice.name}, {"scheme", choice.scheme}, {"error", choice.error}});
    return json;
}

std::map<std::string, std::string> contentsOfFolder(const fs::path& folder)
{
    std::map<std::string, std::string> contents;
    for (const fs::path& file : fs::directory_iterator(folder))
        contents[file.filename()] = readFile(file);
    return contents;
}

/// Writes the folder `model` and the importance file `importance`, and opens the model.
Model writeModelForBoth(const Program& program)
{
    std::vector<RawTensor> tensors{floatTensor("model.embed_tokens.weight", {32, 128}, gaussian(4096, 9))};
    std::vector<RawTensor> importance;
    for (unsigned layer = 0; layer < 3; ++layer) {
        const std::string name = "model.layers." + std::to_string(layer) + ".mlp.down_proj.weight";
        tensors.push_back(floatTensor(name, {128, 128}, gaussian(16384, layer), DType::BF16));
        importance.push_back(floatTensor(name + ".in_sq", {128}, std::vector(128, 1.0F)));
        importance.push_back(floatTensor(name + ".out_sq", {128},
                                         std::vector(128, std::pow(9.0F, static_cast<float>(layer)))));
    }
    writeFile(program / "model/model.safetensors", safetensorsBytes(tensors));
    writeFile(program / "model/config.json", R"({"model_type": "mine"})");
    writeFile(program / "importance", safetensorsBytes(importance));
    return Model::open(program / "model");
}

} // namespace

/// Compares a result of the library with the JSON that the command line printed.
#define COMPARE_WITH_COMMAND(result, outcome)                                                                \
    COMPARE_JSON(cutToShape((outcome).json(), libraryJson(result)), libraryJson(result))

class LibraryJobsTest : public QObject {
    Q_OBJECT

private slots:
    void listsTheSameTensors()
    {
        Program program;
        const Model model = writeModelForBoth(program);
        nlohmann::json listed;
        for (const ModelTensor& tensor : model.tensors())
            listed.push_back({{"name", tensor.name}, {"shape", tensor.shape}, {"dtype", tensor.dtype}});
        QCOMPARE(listed.size(), 4U);
        COMPARE_JSON(cutToShape(program.run("inspect model --json").json()["tensors"], listed), listed);
    }

    void analyzesAlike()
    {
        Program program;
        const ModelAnalysis analysis =
            writeModelForBoth(program).analyze({.schemes = {"fp8", "int4:group32"},
                                                .exclude = {"*.2.*"},
                                                .importance = program / "importance",
                                                .minSqnrDb = 25,
                                                .reports = {{program / "library.md"}}});
        const Outcome outcome =
            program.run("analyze model --scheme fp8 --scheme int4:group32 --importance importance "
                        "--min-sqnr 25 --exclude *.2.* --json");
        COMPARE_WITH_COMMAND(analysis, outcome);
        QCOMPARE(outcome.status, 1);
        QVERIFY(!analysis.passed);
        QVERIFY(!analysis.tensors.at(0).results.at(0).whyKept.empty());

        // The report quotes the command that was just run, and no folder of the user's.
        const QString report = QString::fromStdString(readFile(program / "library.md"));
        VERIFY_CONTAINS(report, "quantloupe analyze model --scheme fp8 --scheme int4:group32 --importance "
                                "importance --min-sqnr 25 --exclude '*.2.*'");
        QVERIFY(!report.contains((program / "").c_str()));
    }

    void checksADamagedModelAlike()
    {
        Program program;
        writeModelForBoth(program).dequantize({.output = program / "sharded", .maxShardBytes = 40'000});
        QVERIFY(Model::check(program / "sharded").passed);
        QVERIFY(fs::remove(program / "sharded/model-00002-of-00004.safetensors"));

        // Both get the same path, since findings may quote it.
        const fs::path damaged = program / "sharded";
        const ModelCheck check = Model::check(damaged);
        const Outcome outcome = program.run(QString("check \"%1\" --json").arg(damaged.c_str()));
        COMPARE_WITH_COMMAND(check, outcome);
        QCOMPARE(outcome.status, 1);
        QVERIFY(!check.passed);

        CheckOptions lenient;
        for (const ModelAnalysis::Finding& finding : check.findings)
            lenient.gates.allow.push_back(finding.code);
        QVERIFY(Model::check(damaged, lenient).passed);
    }

    void quantizesComparesAndDequantizesAlike()
    {
        Program program;
        const Model model = writeModelForBoth(program);
        const ModelQuantization quantized = model.quantize(
            {.output = program / "library", .scheme = "int4:group32", .rules = {"*.1.*=int8:channel"}});
        COMPARE_WITH_COMMAND(
            quantized.analysis,
            program.run("quantize model --scheme int4:group32 --rule *.1.*=int8:channel -o command --json"));
        QVERIFY(contentsOfFolder(program / "library") == contentsOfFolder(program / "command"));
        QCOMPARE(quantized.written.files.size(), contentsOfFolder(program / "library").size());

        const Model copy = Model::open(program / "library");
        const ModelComparison comparison = model.compare(copy, {.importance = program / "importance"});
        const Outcome compared = program.run("compare model library --importance importance --json");
        COMPARE_WITH_COMMAND(comparison.analysis, compared);
        QCOMPARE(comparison.analysis.tensors.at(1).cause, "noise");
        VERIFY_CONTAINS(program.run("compare model library --importance importance").out.simplified(),
                        comparison.verdict.c_str());

        const ModelDequantization plain = copy.dequantize({.output = program / "plain", .dtype = DType::F16});
        const nlohmann::json printed = program.run("dequantize library --dtype f16 -o plain2 --json").json();
        QCOMPARE(plain.dequantizedCount, 3U);
        COMPARE_JSON(printed["bytes"], plain.written.bytes);
        COMPARE_JSON(printed["findings"].size(), plain.findings.size());
        QVERIFY(contentsOfFolder(program / "plain") == contentsOfFolder(program / "plain2"));
    }

    void predictsTheWrittenSize()
    {
        Program program;
        const Model model = writeModelForBoth(program);
        model.quantize({.output = program / "out", .scheme = "fp8"});
        std::uint64_t onDisk = 0;
        for (const auto& [name, bytes] : contentsOfFolder(program / "out"))
            onDisk += bytes.size();
        QCOMPARE(model.analyze({.schemes = {"fp8"}}).totals.at(0).writtenBytes, onDisk);
    }

    void plansAlike()
    {
        Program program;
        const Model model = writeModelForBoth(program);
        const ModelPlan plan = model.plan({.bitsPerWeight = 6.5,
                                           .schemes = {"int4:group32", "int8:channel"},
                                           .output = program / "library.json",
                                           .importance = program / "importance",
                                           .reports = {{program / "plan.md", program / "plan.h5"}}});
        const QString line =
            "plan model --bits 6.5 --scheme int4:group32,int8:channel --importance importance";
        COMPARE_WITH_COMMAND(plan, program.run(line + " -o command.json --json"));
        QCOMPARE(readFile(program / "library.json"), readFile(program / "command.json"));
        // The last layer matters most, and the budget has room for one layer of 8 bits.
        QCOMPARE(plan.tensors.back().scheme, "int8:channel");

        // The verdict has one wording.
        VERIFY_CONTAINS(program.run(line).out, plan.verdict.c_str());
        VERIFY_CONTAINS(program.run("report plan.h5").out, plan.verdict.c_str());
        VERIFY_CONTAINS(QString::fromStdString(readFile(program / "plan.md")), plan.verdict.c_str());

        model.quantize({.output = program / "fromFile", .planFile = program / "library.json"});
        const ModelQuantization quantized = model.quantize(
            {.output = program / "fromMemory", .plan = plan, .importance = program / "importance"});
        QCOMPARE(quantized.written.bytes, plan.bytes);
        QCOMPARE(program.run("quantize model --plan command.json -o command").status, 0);
        QVERIFY(contentsOfFolder(program / "fromFile") == contentsOfFolder(program / "command"));
        QVERIFY(contentsOfFolder(program / "fromMemory") == contentsOfFolder(program / "command"));
    }

    void mergesSavedPartsAlike()
    {
        Program program;
        writeModelForBoth(program);
        for (const char* part : {"0", "1"})
            QCOMPARE(program.run(QString("analyze model --scheme fp8 --part %1/2 --report %1.h5").arg(part))
                         .status,
                     0);
        const ModelReport merged = ModelReport::open(
            {program / "1.h5", program / "0.h5"}, {.minSqnrDb = 40, .reports = {{program / "library.csv"}}});
        const auto& analysis = std::get<ModelAnalysis>(merged.result);
        COMPARE_WITH_COMMAND(analysis,
                             program.run("report 1.h5 0.h5 --min-sqnr 40 --report command.csv --json"));
        QCOMPARE(analysis.tensors.size(), 4U);
        QVERIFY(!analysis.passed);
        QCOMPARE(readFile(program / "library.csv"), readFile(program / "command.csv"));
    }

    void refusesOutputsBeforeAnyWork()
    {
        Program program;
        const Model model = writeModelForBoth(program);
        writeFile(program / "notes.md", "mine");
        const auto before = contentsOfFolder(program / "model");
        bool worked = false;
        const auto analyzeInto = [&](const std::string& file, bool force) {
            model.analyze(
                {.onProgress = [&](auto, auto) { worked = true; }, .reports = {{program / file}, force}});
        };
        VERIFY_CONTAINS(refusal(Error::Kind::Output, [&] { analyzeInto("model/config.json", true); }),
                        "belongs to a checkpoint");
        VERIFY_CONTAINS(refusal(Error::Kind::Output, [&] { analyzeInto("notes.md", false); }),
                        "exists already");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { analyzeInto("a.pdf", false); }), "draws a PDF");
        const PlanOptions twice{
            .bitsPerWeight = 6, .output = program / "p.json", .reports = {{program / "p.json"}}};
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.plan(twice); }), "another output");
        const PlanOptions overInput{.bitsPerWeight = 6,
                                    .output = program / "importance",
                                    .force = true,
                                    .importance = program / "importance"};
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.plan(overInput); }), "it is an input");
        QVERIFY(!worked);
        QVERIFY(contentsOfFolder(program / "model") == before);
        QCOMPARE(readFile(program / "notes.md"), "mine");
    }

    void refusesIncompleteOptions()
    {
        Program program;
        const Model model = writeModelForBoth(program);
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.plan({}); }), "one budget");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.plan({.bitsPerWeight = std::nan("")}); }),
                        "above 0");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.quantize({.scheme = "fp8"}); }),
                        "Set output");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.quantize({.output = program / "out"}); }),
                        "Say what to write");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { ModelReport::open({}); }), "at least one");
        QVERIFY(!fs::exists(program / "out"));
    }
};

QUANTLOUPE_SUITE(LibraryJobsTest)

} // namespace quantloupe::test

#include "library_jobs_test.moc"
