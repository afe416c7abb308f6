#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QCryptographicHash>
#include <QTest>

namespace quantloupe::test {
namespace {

std::string importanceForPlanning(unsigned seed)
{
    std::vector<float> inputs = gaussian(64, seed);
    for (float& value : inputs)
        value = std::exp(3 * value);
    return safetensorsBytes({floatTensor("fc.weight.in_sq", {64}, inputs),
                             floatTensor("fc.weight.out_sq", {16}, std::vector(16, 1.0F))});
}

/// Writes the model `m` and the importance file `private/i`, and plans with them.
Outcome planWithImportance(Program& program, const QString& options)
{
    writeFile(program / "m", safetensorsBytes({floatTensor("fc.weight", {16, 64}, gaussian(1024, 1))}));
    writeFile(program / "private/i", importanceForPlanning(2));
    return program.run("plan m --bits 6 --importance private/i " + options);
}

} // namespace

class PlanCommandTest : public QObject {
    Q_OBJECT

private slots:
    void quantizeWritesThePredictedSize()
    {
        Program program;
        const QString options = " --scheme int4:group32:asym,nvfp4,int8:channel --json";
        const auto middling =
            program.run("plan demo --bits 6" + options).json()["bytes"].get<std::uint64_t>() - 1;
        const Outcome outcome =
            program.run(QString("plan demo -o plan.json --size %1").arg(middling) + options);
        QCOMPARE(outcome.status, 0);
        QCOMPARE(readFile(program / "plan.json"), outcome.out.toStdString());
        QCOMPARE(program.run("quantize demo --plan plan.json -o out").status, 0);

        std::uint64_t written = 0;
        for (const auto& file : fs::directory_iterator(program / "out"))
            written += file.file_size();
        COMPARE_JSON(outcome.json()["bytes"], written);
        QVERIFY(written <= middling && written > middling * 9 / 10);
    }

    void summarizesAndGivesTheNextCommand()
    {
        Program program;
        const QString line = "plan demo --bits 6 --scheme int4:group32,int8:channel -o \"it's a plan.json\"";
        const Outcome outcome = program.run(line);
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out.simplified(),
                        "less than with the best single scheme that fits, int4:group32");
        VERIFY_CONTAINS(outcome.out, "quantloupe quantize demo --plan 'it'\\''s a plan.json' -o ");

        const std::string first = readFile(program / "it's a plan.json");
        QCOMPARE(program.run(line).status, 3);
        QCOMPARE(program.run(line + " --force --threads 1").status, 0);
        QCOMPARE(readFile(program / "it's a plan.json"), first);
    }

    void quantizeUsesThePlansImportanceOrRefuses()
    {
        Program program;
        auto plan = planWithImportance(program, "--scheme int4:group32:search -o p.json --json").json();
        const QByteArray content = QByteArray::fromStdString(readFile(program / "private/i"));
        COMPARE_JSON(plan["importance"]["file"], "private/i");
        COMPARE_JSON(plan["importance"]["sha256"],
                     QCryptographicHash::hash(content, QCryptographicHash::Sha256).toHex().toStdString());
        const auto weightsOf = [&](const QString& options) {
            fs::remove_all(program / "out");
            const Outcome outcome = program.run("quantize m -o out " + options);
            return outcome.status == 0 ? readFile(program / "out/model.safetensors") : "";
        };
        const std::string planned = weightsOf("--plan p.json --importance private/i");
        QVERIFY(!planned.empty() && planned != weightsOf("--scheme int4:group32:search"));
        QVERIFY(weightsOf("--plan p.json") == planned);

        fs::rename(program / "private/i", program / "moved");
        QVERIFY(weightsOf("--plan p.json --importance moved") == planned);
        const auto refusalOf = [&](const QString& options) {
            const Outcome outcome = program.run("quantize m --plan p.json -o never " + options);
            return outcome.status == 2 ? outcome.err : "";
        };
        VERIFY_CONTAINS(refusalOf(""), "private/i, which is not beside the plan");
        writeFile(program / "private/i", importanceForPlanning(3));
        VERIFY_CONTAINS(refusalOf(""), "other content");
        VERIFY_CONTAINS(refusalOf("--importance private/i"), "other content");

        // As plans were before they recorded the file.
        nlohmann::json older = plan;
        older.erase("importance");
        writeFile(program / "p.json", older.dump());
        VERIFY_CONTAINS(refusalOf(""), "does not say which");
        QVERIFY(weightsOf("--plan p.json --importance moved") == planned);
        QVERIFY(!fs::exists(program / "never"));
    }

    void aPlanThatSearchesNoScaleNeedsNoImportance()
    {
        Program program;
        QCOMPARE(planWithImportance(program, "--scheme int4:group32 -o p.json").status, 0);
        fs::remove(program / "private/i");
        QCOMPARE(program.run("quantize m --plan p.json -o out").status, 0);
    }

    void namesNoFolderOfTheImportanceButTheWayDownFromThePlan()
    {
        Program program;
        fs::create_directory(program / "plans");
        auto plan = planWithImportance(program, "-o plans/p.json --json").json();
        COMPARE_JSON(plan["importance"]["file"], "i");
        const QString reports = " --report r.json --report r.h5 --report r.html --report r.md --report r.csv";
        QCOMPARE(planWithImportance(program, "-o p.json" + reports).status, 0);
        for (const char* report : {"r.json", "r.h5", "r.html", "r.md", "r.csv"})
            QVERIFY2(readFile(program / report).find("private/") == std::string::npos, report);
        COMPARE_JSON(program.run("report r.h5 --json").json()["importance"], plan["importance"]);
    }

    void neverReplacesTheConfig()
    {
        Program program;
        writeFile(program / "m/model.safetensors",
                  safetensorsBytes({floatTensor("fc.weight", {2, 32}, gaussian(64, 1))}));
        writeFile(program / "m/Config.json", "{}");
        VERIFY_CONTAINS(program.run("plan m --bits 9 -o m/Config.json --force").err, "an input");
        QCOMPARE(readFile(program / "m/Config.json"), "{}");
    }

    void refusesAndWritesNothing()
    {
        Program program;
        const std::string model = safetensorsBytes({floatTensor("fc.weight", {2, 32}, gaussian(64, 1))});
        writeFile(program / "m", model);
        const std::map<QString, const char*> causes{
            {"-o p", "Give one budget"},
            {"-o p --bits 5 --size 1GB", "Give one budget"},
            {"-o p --bits -1", "above 0"},
            {"-o p --size big", "--size"},
            {"-o p --bits 2", "the least is 4.500"},
            {"-o p --bits 5 --target ollama", "vllm or transformers"},
            {"-o p --bits 5 --scheme nf4", "cannot hold nf4"},
            {"-o p --bits 5 --scheme int4:group128", "do not divide"},
            {"-o p --bits 32 --recipe r", "no recipe"},
            {"-o p --bits 5 --recipe ./p", "another output"},
            {"-o m --bits 5 --force", "an input"},
        };
        for (const auto& [options, cause] : causes) {
            const Outcome outcome = program.run("plan m " + options);
            VERIFY_CONTAINS(outcome.err, cause);
            QCOMPARE(outcome.status, 2);
        }
        QCOMPARE(program.entries(), QStringList{"m"});
        QCOMPARE(readFile(program / "m"), model);
    }
};

QUANTLOUPE_SUITE(PlanCommandTest)

} // namespace quantloupe::test

#include "plan_command_test.moc"
