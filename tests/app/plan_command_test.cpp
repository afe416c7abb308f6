#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {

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
        for (const auto& file : std::filesystem::directory_iterator(program / "out"))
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
        VERIFY_CONTAINS(outcome.out, "less than with the best single scheme that fits, int4:group32");
        VERIFY_CONTAINS(outcome.out, "quantloupe quantize demo --plan 'it'\\''s a plan.json' -o ");

        const std::string first = readFile(program / "it's a plan.json");
        QCOMPARE(program.run(line).status, 3);
        QCOMPARE(program.run(line + " --force --threads 1").status, 0);
        QCOMPARE(readFile(program / "it's a plan.json"), first);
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
            {"-o p --bits 5 --recipe ./p", "the other output"},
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
