// `calibrate`, and `--calibrate` on the other commands.

#include "tests/app/program.h"
#include "tests/app/runnable_model.h"
#include "tests/support/suite.h"

#include <quantloupe/model.h>

#include <QTest>

#include <csignal>

namespace quantloupe::test {
namespace {

constexpr const char* calibrating = " --calibrate --token-ids ids.npy";
constexpr const char* searchingPlan = "plan m --bits 6 --scheme int4:group32:search,int8:channel";

/// The command line, with the model `m`, `ids.npy`, and the folder `scratch` for its temporary files.
class CalibratingProgram : public Program {
public:
    CalibratingProgram()
    {
        writeRunnableModel(*this / "");
        fs::create_directory(*this / "scratch");
        setVariable("TMPDIR", (*this / "scratch").c_str());
    }

    bool leftNoTemporaryFile() const { return fs::is_empty(*this / "scratch"); }
};

} // namespace

class CalibrateCommandTest : public QObject {
    Q_OBJECT

private slots:
    void writesTheFileAndNamesACommandThatWorks()
    {
        CalibratingProgram program;
        const Outcome outcome =
            program.run("calibrate m --token-ids ids.npy -o i.safetensors --save-labels l.npy");
        QCOMPARE(outcome.status, 0);
        const auto arrays = readSafetensors(program / "i.safetensors");
        QCOMPARE(arrays.at("model.layers.1.mlp.down_proj.weight.in_sq").shape, Shape{96});
        QCOMPARE(arrays.at("model.layers.1.mlp.down_proj.weight.out_sq").shape, Shape{64});
        QVERIFY(readFile(program / "l.npy").starts_with("\x93NUMPY"));
        QCOMPARE(program.run(outcome.out.section("  quantloupe ", -1).trimmed()).status, 0);

        const nlohmann::json json =
            program.run("calibrate m --token-ids ids.npy -o j --json --threads 3").json();
        COMPARE_JSON(json.at("schema"), "quantloupe.calibration/1");
        COMPARE_JSON(json.at("tokens"), 64);
        COMPARE_JSON(json.at("tensor_count"), arrays.size() / 2);
        QVERIFY(readFile(program / "j") == readFile(program / "i.safetensors"));
    }

    void replacesImportanceOnlyByForceAndWeightsNever()
    {
        CalibratingProgram program;
        const QString command = "calibrate m --token-ids ids.npy -o ";
        QCOMPARE(program.run(command + "m/importance.safetensors").status, 0);
        VERIFY_CONTAINS(program.run(command + "m/importance.safetensors").err, "add --force");
        QCOMPARE(program.run(command + "m/importance.safetensors --force").status, 0);
        COMPARE_JSON(program.run("inspect m --json").json().at("findings"), nlohmann::json::array());

        const std::string weights = readFile(program / "m/model.safetensors");
        writeFile(program / "other.safetensors", weights);
        for (const char* file : {"m/model.safetensors", "m/config.json", "other.safetensors"})
            VERIFY_CONTAINS(program.run(command + file + " --force").err, "belongs to a checkpoint");
        QCOMPARE(program.run(command + "ids.npy --force").status, 2);
        QCOMPARE(program.run(command + "i --save-labels i").status, 2);
        QVERIFY(readFile(program / "other.safetensors") == weights);
    }

    void theOptionGivesWhatTheFileGives_data()
    {
        QTest::addColumn<QString>("command");
        QTest::newRow("analyze") << "analyze m --scheme int4:group32:search --report r.json";
        QTest::newRow("compare") << "compare m copy --report r.json";
        QTest::newRow("plan") << QString(searchingPlan) + " --report r.json --force";
        QTest::newRow("quantize") << "quantize m --scheme int4:group32:search -o out --force";
    }

    void theOptionGivesWhatTheFileGives()
    {
        QFETCH(QString, command);
        CalibratingProgram program;
        QCOMPARE(program.run("quantize m --scheme int4:group32 -o copy").status, 0);
        QCOMPARE(program.run("calibrate m --token-ids ids.npy -o i").status, 0);
        const nlohmann::json fromFile = program.run(command + " --json --importance i").json();
        const Outcome outcome = program.run(command + " --json" + calibrating);
        QCOMPARE(outcome.status, 0);
        COMPARE_JSON(outcome.json().at("tensors"), fromFile.at("tensors"));
        QVERIFY(program.leftNoTemporaryFile());
        QString written = outcome.out + outcome.err;
        if (command.contains("--report"))
            written += readFile(program / "r.json").c_str();
        QVERIFY2(!written.contains("scratch") && !written.contains("quantloupe-"), qPrintable(written));
        QVERIFY(program.run(command + " --json").json().at("tensors") != fromFile.at("tensors"));
    }

    void evaluateCalibratesOnTheBuiltInText()
    {
        CalibratingProgram program;
        // `m` has no tokenizer, so it cannot read that text, and nothing here needs it.
        const QString command = QString("evaluate m --quiet") + calibrating + " --scheme int4:group32";
        QCOMPARE(program.run(command).status, 0);
        VERIFY_CONTAINS(program.run(command + ":search").err, "tokenizer");

        llamaOfBytes().save(program / "bytes");
        QCOMPARE(program.run("calibrate bytes -o i").status, 0);
        const auto klWith = [&](const QString& option) {
            const Outcome outcome =
                program.run("evaluate bytes --scheme int4:group32:search --tokens 64 --json " + option);
            return outcome.json().at("results").at(0).at("kl").at("mean").get<double>();
        };
        const double calibrated = klWith("--calibrate");
        QCOMPARE(calibrated, klWith("--importance i"));
        QVERIFY(calibrated != klWith(""));
        QVERIFY(program.leftNoTemporaryFile());
    }

    void aPlanNeedsNoFurtherOption()
    {
        CalibratingProgram program;
        const QString command = searchingPlan + QString(calibrating) + " -o plans/p.json";
        VERIFY_CONTAINS(program.run(command).out, "Wrote plans/p.importance.safetensors");
        fs::rename(program / "plans", program / "moved");
        QCOMPARE(program.run("quantize m --plan moved/p.json -o out").status, 0);
        const nlohmann::json results =
            program.run("evaluate m out --plan moved/p.json --token-ids ids.npy --json").json().at("results");
        const double ratio = results[0]["kl"]["mean"].get<double>() / results[1]["kl"]["mean"].get<double>();
        QVERIFY(std::abs(ratio - 1) < 1e-3);

        writeFile(program / "plans/p.importance.safetensors",
                  readFile(program / "moved/p.importance.safetensors"));
        VERIFY_CONTAINS(program.run(command).err, "p.importance.safetensors exists already");
        QVERIFY(!fs::exists(program / "plans/p.json"));
        QCOMPARE(program.run(command + " --force").status, 0);
    }

    void aPlanThatWasOnlyPrintedNeedsTheSameCalibration()
    {
        CalibratingProgram program;
        writeFile(program / "p.json",
                  program.run(searchingPlan + QString(calibrating) + " --json").out.toStdString());
        const QString command = "quantize m --plan p.json -o out";
        VERIFY_CONTAINS(program.run(command).err, "Give --calibrate with the same text");
        writeTokenIds(program / "other.npy", 2);
        VERIFY_CONTAINS(program.run(command + " --calibrate --token-ids other.npy").err, "other importance");
        QCOMPARE(program.run(command + calibrating).status, 0);
    }

    /// With no folder for temporary files, a calibration that had begun would give another message.
    void refusesBeforeCalibrating_data()
    {
        QTest::addColumn<QString>("command");
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("message");
        const QString on = calibrating;
        QTest::newRow("begun") << "analyze m" + on << 3 << "TMPDIR";
        QTest::newRow("both") << "analyze m --importance i" + on << 2 << "not both";
        QTest::newRow("text") << "analyze m --text ids.npy" << 2 << "--text chooses the text for --calibrate";
        QTest::newRow("tokens") << "plan m --bits 5 --tokens 64" << 2 << "--tokens chooses";
        QTest::newRow("context") << "compare m m m --context 64" << 2 << "quantloupe: --context chooses";
        QTest::newRow("ids") << "quantize m --scheme fp8 -o out --token-ids ids.npy" << 2
                             << "--token-ids chooses";
        QTest::newRow("part") << "analyze m --part 0/2" + on << 2 << "--part";
        QTest::newRow("glob") << "analyze m --include nothing" + on << 2 << "--include";
        QTest::newRow("report") << "analyze m --report r.doc" + on << 2 << "r.doc";
        QTest::newRow("copy") << "compare m nowhere" + on << 3 << "nowhere";
        QTest::newRow("budget") << "plan m --bits 0.5" + on << 2 << "least";
        QTest::newRow("plan file") << "plan m --bits 5 -o m/config.json" + on << 3 << "config.json";
        QTest::newRow("full folder") << "quantize m --scheme fp8 -o odd" + on << 3 << "--force";
        QTest::newRow("dry run") << "quantize m --scheme fp8 -o out --dry-run --quiet" + on << 0 << "";
        QTest::newRow("family") << "analyze odd" + on << 3 << "collect_importance.py";
        QTest::newRow("command") << "calibrate odd --token-ids ids.npy -o i" << 3 << "collect_importance.py";
    }

    void refusesBeforeCalibrating()
    {
        QFETCH(QString, command);
        QFETCH(int, status);
        QFETCH(QString, message);
        CalibratingProgram program;
        SmallLlama odd = runnableLlama();
        odd.config["model_type"] = "oddity";
        odd.save(program / "odd");
        fs::remove(program / "scratch");
        const Outcome outcome = program.run(command);
        VERIFY_CONTAINS(outcome.err, message);
        QCOMPARE(outcome.status, status);
        QCOMPARE(program.entries(), (QStringList{"ids.npy", "m", "odd"}));
    }

    void aFullDiskLeavesNothingAndNamesNoTemporaryPath()
    {
        CalibratingProgram program;
        program.setPrelude("ulimit -f 2");
        const Outcome outcome = program.run(QString("analyze m") + calibrating);
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "the calibration's temporary file: File too large");
        QVERIFY2(!outcome.err.contains("scratch"), qPrintable(outcome.err));
        QVERIFY(program.leftNoTemporaryFile());
    }

    void ctrlCLeavesNothing()
    {
        for (const char* command : {"calibrate m -o i", "plan m --bits 5 -o p.json --calibrate"}) {
            CalibratingProgram program;
            writeTokenIds(program / "ids.npy", 1, 256, 512);
            program.useTerminal(100);
            program.start(QString(command) + " --token-ids ids.npy --threads 1");
            QTRY_VERIFY_WITH_TIMEOUT(program.terminalText().contains(" left"), 60'000);
            program.signal(SIGINT);
            const Outcome outcome = program.finish();
            QCOMPARE(outcome.status, 128 + SIGINT);
            VERIFY_CONTAINS(outcome.out, "Calibrating");
            QCOMPARE(program.entries(), (QStringList{"ids.npy", "m", "scratch"}));
            QVERIFY(program.leftNoTemporaryFile());
        }
    }

    void quantizeResumesWithTheSameCalibration()
    {
        CalibratingProgram program;
        // The last shard is over the limit on the size of files. The calibration and the other shards are
        // not.
        SmallLlama llama = runnableLlama();
        llama.otherArrays.push_back(floatTensor("visual.table", {100'000}, gaussian(100'000, 1)));
        llama.save(program / "m");
        writeTokenIds(program / "other.npy", 2);
        const QString command = "quantize m --scheme int4:group32:search -o out --shard-size 10kB --json "
                                "--calibrate --token-ids ";
        for (const QString ids : {"ids.npy", "other.npy"}) {
            fs::remove_all(program / "out");
            program.setPrelude("ulimit -f 200");
            VERIFY_CONTAINS(program.run(command + "ids.npy").err, "kept in out.quantloupe-partial");
            program.setPrelude(":");
            QCOMPARE(program.run(command + ids).json().at("resumed_shards") > 0, ids == "ids.npy");
        }
    }

    void analyzeEstimatesTheKlOfWhatWouldBeQuantized()
    {
        CalibratingProgram program;
        const QString command = QString("analyze m --scheme int4:group32") + calibrating;
        const nlohmann::json json =
            program.run(command + " --json --report r.h5 --report r.md --report r.html").json();
        std::map<double, std::string> namesByError;
        double weighted = 0;
        for (const nlohmann::json& tensor : json.at("tensors")) {
            const double error = tensor["results"][0].at("weighted_error");
            if (tensor["name"].get<std::string>().ends_with("_proj.weight")) {
                weighted += error;
                namesByError[error] = tensor["name"];
            }
        }
        const double estimate = json["totals"][0].at("estimated_kl");
        QCOMPARE(estimate, weighted / 2);
        const double real = program.run("evaluate m --scheme int4:group32 --token-ids ids.npy --json")
                                .json()["results"][0]["kl"]["mean"];
        QVERIFY2(estimate > real / 3 && estimate < real * 3,
                 qPrintable(QString("%1 %2").arg(estimate).arg(real)));

        const QString worst = namesByError.rbegin()->second.c_str();
        for (const QString& summary : {program.run(command).out, program.run("report r.h5").out}) {
            VERIFY_CONTAINS(summary, "Est. KL");
            VERIFY_CONTAINS(summary.section("largest shares of it:\n", 1).section('\n', 0, 0), worst);
        }
        VERIFY_CONTAINS(readFile(program / "r.md").c_str(), "has an estimated KL of");
        VERIFY_CONTAINS(readFile(program / "r.html").c_str(), "Tensors that matter most");
    }

    void theLibraryCalibratesAlike()
    {
        CalibratingProgram program;
        QCOMPARE(program.run("calibrate m --token-ids ids.npy -o i").status, 0);
        const Model model = Model::open(program / "m");
        const TextSettings text{.tokenIds = program / "ids.npy"};
        QCOMPARE(model.calibrate({.output = program / "j", .text = text}).windows, 4);
        QVERIFY(readFile(program / "i") == readFile(program / "j"));

        const nlohmann::json analysis = program.run("analyze m --importance i --json").json();
        COMPARE_JSON(analysis["totals"][2]["estimated_kl"],
                     model.analyze({.calibration = text}).totals.at(2).estimatedKl.value_or(-1));
        QVERIFY(model.compare(model, {.calibration = text}).analysis.totals.at(0).weightedError);
        const std::vector<std::string> schemes{"int4:group32:search"};
        const ModelPlan plan = model.plan(
            {.bitsPerWeight = 6, .schemes = schemes, .output = program / "p.json", .calibration = text});
        QVERIFY(readFile(program / plan.importanceFile) == readFile(program / "i"));
        QVERIFY(
            model.quantize({.output = program / "out", .plan = plan, .calibration = text}).analysis.passed);
        VERIFY_CONTAINS(
            refusal(Error::Kind::Usage, [&] { model.analyze({.importance = "i", .calibration = text}); }),
            "not both");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { model.calibrate({}); }), "Set output");
    }
};

QUANTLOUPE_SUITE(CalibrateCommandTest)

} // namespace quantloupe::test

#include "calibrate_command_test.moc"
