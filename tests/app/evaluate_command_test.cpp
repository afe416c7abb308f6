#include "tests/app/program.h"
#include "tests/app/runnable_model.h"
#include "tests/support/suite.h"

#include <quantloupe/model.h>

#include <QRegularExpression>
#include <QTest>

#include <csignal>

namespace quantloupe::test {
namespace {

double meanKlIn(const nlohmann::json& evaluation, std::size_t candidate)
{
    return evaluation.at("results").at(candidate).at("kl").at("mean");
}

} // namespace

class EvaluateCommandTest : public QObject {
    Q_OBJECT

private slots:
    void everyKindOfCandidateIsInTheJson()
    {
        Program program;
        writeRunnableModel(program / "");
        QCOMPARE(program.run("quantize m --scheme int4:group32 -o copy").status, 0);
        QCOMPARE(program.run("plan m --bits 5.5 --scheme int4:group32,int8:channel -o a.json").status, 0);
        QCOMPARE(program.run("plan m --bits 7 --scheme int4:group32,int8:channel -o b.json").status, 0);
        const Outcome outcome = program.run(
            "evaluate m --plan a.json m copy --scheme int4:group32 --scheme int8:channel --plan b.json "
            "--noise-floor --token-ids ids.npy --json --report r.h5");
        QCOMPARE(outcome.err, "");
        QCOMPARE(outcome.status, 0);
        const nlohmann::json json = outcome.json();
        COMPARE_JSON(json.at("schema"), "quantloupe.evaluation/1");
        COMPARE_JSON(json.at("tokens"), 64);
        QCOMPARE(json.at("results").size(), 7U);
        COMPARE_JSON(json.at("results").at(2).at("name"), "int4:group32");
        COMPARE_JSON(json.at("results").at(5).at("name"), "b.json");
        QVERIFY(meanKlIn(json, 0) < 1e-9);
        QVERIFY(meanKlIn(json, 1) > 10 * meanKlIn(json, 3));
        QVERIFY(std::abs((meanKlIn(json, 1) / meanKlIn(json, 2)) - 1) < 1e-3);
        COMPARE_JSON(program.run("report r.h5 --json").json(), json);
    }

    void theSummaryRanksBySizeAndFitsOneScreen()
    {
        Program program;
        writeRunnableModel(program / "");
        const Outcome outcome = program.run(
            "evaluate m --scheme int8:channel,fp8,int4:group32 --token-ids ids.npy --report r.h5");
        QCOMPARE(outcome.status, 0);
        const QStringList lines = outcome.out.split('\n');
        VERIFY_CONTAINS(lines.at(1), "64 tokens of ids.npy");
        VERIFY_CONTAINS(lines.at(3), QRegularExpression(
                                         "^Candidate +Size +Bits +KL +p99 +Top-1 +Perplexity +Activations$"));
        VERIFY_CONTAINS(lines.at(4), QRegularExpression("^int4:group32 .* ± .*%.* none$"));
        VERIFY_CONTAINS(outcome.out, QRegularExpression("\nfp8 .* e4m3:group128\n"));
        VERIFY_CONTAINS(outcome.out, "int8:channel is closest to the original");
        VERIFY_CONTAINS(outcome.out, "Worst layers");
        VERIFY_CONTAINS(outcome.out, "Worst tokens");
        QVERIFY2(lines.size() <= 40, qPrintable(outcome.out));
        for (const QString& line : lines)
            QVERIFY2(line.size() <= 100, qPrintable(line));
        QCOMPARE(program.run("report r.h5").out.section('\n', 1), outcome.out.section('\n', 1));
    }

    void tokensReachTheTerminalAsText()
    {
        Program program;
        llamaOfBytes().save(program / "m");
        std::string text;
        for (int line = 0; line < 20; ++line)
            text += "\x1b[J\a\n";
        writeFile(program / "t.txt", text);
        const Outcome outcome = program.run("evaluate m --scheme int4:group32 --text t.txt --all");
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out, "\\x1b");
        QVERIFY2(!outcome.out.contains(QRegularExpression("[\\x00-\\x09\\x0b-\\x1f]")),
                 qPrintable(outcome.out));
    }

    void maxKlIsAGate()
    {
        Program program;
        writeRunnableModel(program / "");
        const QString command = "evaluate m --scheme int8:channel,int4:group32 --token-ids ids.npy ";
        const double kl = meanKlIn(program.run(command + "--json").json(), 1);
        const Outcome passed = program.run(command + QString("--quiet --max-kl %1").arg(kl * 1.01));
        QCOMPARE(passed.status, 0);
        QCOMPARE(passed.out + passed.err, "");

        const QString strict = command + QString("--max-kl %1 ").arg(kl * 0.99);
        const Outcome failed = program.run(strict + "--json");
        QCOMPARE(failed.status, 1);
        VERIFY_CONTAINS(failed.err, "int4:group32");
        QVERIFY2(!failed.err.contains("int8"), qPrintable(failed.err));
        QCOMPARE(program.run(strict + "--allow high-kl").status, 0);
    }

    void refusals_data()
    {
        QTest::addColumn<QString>("options");
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("message");
        const QString good = "m --token-ids ids.npy ";
        QTest::newRow("no model") << "--scheme fp8" << 2 << "ORIGINAL";
        QTest::newRow("scheme") << good + "--scheme int99" << 2 << "int99";
        QTest::newRow("activations") << good + "--activations loud" << 2 << "loud";
        QTest::newRow("cache") << good + "--kv-cache loud" << 2 << "loud";
        QTest::newRow("negative gate") << good + "--max-kl=-1" << 2 << "--max-kl";
        QTest::newRow("tokens") << "m --tokens 1.5" << 2 << "--tokens takes a whole number";
        QTest::newRow("context") << "m --context 0" << 2 << "--context takes a whole number";
        QTest::newRow("text and ids") << good + "--text notes.txt" << 2 << "--token-ids";
        QTest::newRow("two importances") << good + "--calibrate --importance i" << 2 << "not both";
        QTest::newRow("device") << good + "--device cuda" << 2 << "--device";
        QTest::newRow("absent copy") << good + "nowhere" << 3 << "nowhere";
        QTest::newRow("absent plan") << good + "--plan nowhere.json" << 3 << "nowhere.json";
        QTest::newRow("no tokenizer") << "m" << 3 << "tokenizer";
        QTest::newRow("family") << "odd --token-ids ids.npy" << 3 << "oddity";
        QTest::newRow("own file") << good + "--save-token-ids notes.txt" << 3 << "add --force";
        QTest::newRow("input") << good + "--save-token-ids ids.npy --force" << 2 << "it is an input";
        QTest::newRow("config") << good + "--report m/config.json --force" << 3 << "belongs to a checkpoint";
    }

    void refusals()
    {
        QFETCH(QString, options);
        QFETCH(int, status);
        QFETCH(QString, message);
        Program program;
        SmallLlama llama = runnableLlama();
        writeRunnableModel(program / "", llama);
        llama.config["model_type"] = "oddity";
        llama.save(program / "odd");
        writeFile(program / "notes.txt", "mine");
        const QStringList before = program.entries();
        const Outcome outcome = program.run("evaluate --json --report r.md " + options);
        VERIFY_CONTAINS(outcome.err, message);
        QCOMPARE(outcome.status, status);
        QCOMPARE(outcome.out, "");
        QCOMPARE(program.entries(), before);
        QCOMPARE(readFile(program / "notes.txt"), "mine");
    }

    void showsTheTimeLeftAndStopsAtCtrlC()
    {
        Program program;
        writeRunnableModel(program / "");
        writeTokenIds(program / "ids.npy", 1, 256, 512);
        program.useTerminal(100);
        program.start("evaluate m --token-ids ids.npy --threads 1 --report r.html");
        QTRY_VERIFY_WITH_TIMEOUT(program.terminalText().contains(" left"), 60'000);
        program.signal(SIGINT);
        const Outcome outcome = program.finish();
        QCOMPARE(outcome.status, 128 + SIGINT);
        VERIFY_CONTAINS(outcome.out, "Evaluating");
        VERIFY_CONTAINS(outcome.out, "Interrupted; nothing was written");
        QCOMPARE(program.entries(), (QStringList{"ids.npy", "m"}));
    }

    void analyzeEndsWithTheCommandThatWouldTell()
    {
        Program program;
        SmallLlama llama = runnableLlama();
        llama.save(program / "my model");
        const QString summary = program.run("analyze \"my model\" --scheme fp8 --scheme int4:group32").out;
        QVERIFY2(summary.endsWith(
                     "\n  quantloupe evaluate 'my model' --scheme fp8,int4:group32 --token-ids IDS.npy\n"),
                 qPrintable(summary));
        QVERIFY(program.run("analyze demo --scheme fp8")
                    .out.endsWith("  quantloupe evaluate demo --scheme fp8\n"));
        llama.config["model_type"] = "oddity";
        llama.save(program / "odd");
        const Outcome other = program.run("analyze odd");
        QCOMPARE(other.status, 0);
        QVERIFY2(!other.out.contains("quantloupe evaluate"), qPrintable(other.out));
    }

    void theLibraryGivesTheSameFigures()
    {
        Program program;
        writeRunnableModel(program / "");
        QCOMPARE(program.run("quantize m --scheme fp8 -o copy").status, 0);
        const nlohmann::json json =
            program
                .run("evaluate m copy --scheme int4:group32 --noise-floor --activations none "
                     "--kv-cache int8:channel --token-ids ids.npy --json")
                .json();
        EvaluationOptions options{.schemes = {"int4:group32"},
                                  .noiseFloor = true,
                                  .activations = "none",
                                  .kvCache = "int8:channel"};
        options.text.tokenIds = program / "ids.npy";
        options.maxKl = meanKlIn(json, 1) / 2;
        options.reports.files = {program / "r.h5"};
        const Model model = Model::open(program / "m");
        const ModelEvaluation evaluation = model.evaluate({Model::open(program / "copy")}, options);
        QVERIFY(!evaluation.passed);
        COMPARE_JSON(json.at("reference").at("perplexity"), evaluation.referencePerplexity);
        QCOMPARE(evaluation.results.size(), 3U);
        for (std::size_t index = 0; index < evaluation.results.size(); ++index) {
            const ModelEvaluation::Candidate& candidate = evaluation.results[index];
            const nlohmann::json& expected = json.at("results").at(index);
            const ModelEvaluation::Divergence kl = candidate.kl.value_or(ModelEvaluation::Divergence());
            COMPARE_JSON(expected.at("name"), candidate.name);
            COMPARE_JSON(expected.at("bytes"), candidate.bytes);
            COMPARE_JSON(expected.at("kl").at("mean"), kl.mean);
            COMPARE_JSON(expected.at("kl").at("standard_error"), kl.standardError);
            COMPARE_JSON(expected.at("kl").at("p99"), kl.p99);
            COMPARE_JSON(expected.at("top1_agreement"), candidate.top1Agreement);
            COMPARE_JSON(expected.at("layers").at(1).at("relative_error"),
                         candidate.layers.at(1).relativeError);
        }
        const ModelReport saved = ModelReport::open({program / "r.h5"});
        QCOMPARE(std::get<ModelEvaluation>(saved.result).verdict, evaluation.verdict);
        VERIFY_CONTAINS(saved.command.c_str(), "evaluate m copy --scheme int4:group32 --noise-floor");
        VERIFY_CONTAINS(saved.command.c_str(), "--token-ids ids.npy");

        std::stop_source stop;
        options.stop = stop.get_token();
        options.onProgress = [&](std::uint64_t, std::uint64_t) { stop.request_stop(); };
        QVERIFY_THROWS_EXCEPTION(Cancelled, model.evaluate({}, options));
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.evaluate({}, {.maxKl = -1}); }), "--max-kl");
    }
};

QUANTLOUPE_SUITE(EvaluateCommandTest)

} // namespace quantloupe::test

#include "evaluate_command_test.moc"
