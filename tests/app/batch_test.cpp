// Several checkpoints in one call, and one job in several parts.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QStandardPaths>
#include <QTest>

#include <array>
#include <csignal>

namespace quantloupe::test {
namespace {

const QString writeInShards = "quantize m --scheme int8:channel --shard-size 20kB --json -o ";

/// Seven matrices, of 1 to 7 times 16 rows, and a vector. The NaN is for analyses only.
void writeModelToShare(const fs::path& folder, bool withNan = false, int seed = 0)
{
    std::vector<RawTensor> tensors{floatTensor("model.norm.weight", {128}, gaussian(128, seed))};
    for (int layer = 0; layer < 7; ++layer) {
        const std::int64_t rows = std::int64_t{16} * (layer + 1);
        std::vector<float> values = gaussian(rows * 128, seed + layer);
        if (withNan && layer % 2 == 0)
            values.front() = std::numeric_limits<float>::quiet_NaN();
        tensors.push_back(floatTensor("model.layers." + std::to_string(2 * layer) + ".mlp.down_proj.weight",
                                      {rows, 128}, values));
    }
    writeFile(folder / "model.safetensors", safetensorsBytes(tensors));
    writeFile(folder / "config.json", "{}");
}

bool holdTheSameFiles(const fs::path& left, const fs::path& right)
{
    return QProcess::execute("diff", {"-r", left.c_str(), right.c_str()}) == 0;
}

} // namespace

class BatchTest : public QObject {
    Q_OBJECT

private slots:
    void aBadCheckpointDoesNotStopTheRest()
    {
        Program program;
        writeModelToShare(program / "m");
        const Outcome outcome = program.run("analyze m absent demo --json");
        QCOMPARE(outcome.status, 3);
        const nlohmann::json batch = outcome.json();
        COMPARE_JSON(batch.at("schema"), "quantloupe.batch/1");
        const nlohmann::json& entries = batch.at("checkpoints");
        COMPARE_JSON(entries.at(0).at("document"), program.run("analyze m --json").json());
        COMPARE_JSON(entries.at(1).at("status"), 3);
        QVERIFY(entries.at(1).at("document").is_null() && entries.at(1).at("error").is_string());
        COMPARE_JSON(entries.at(2).at("status"), 0);
    }

    void theTableHasEachVerdict()
    {
        Program program;
        writeModelToShare(program / "m");
        const Outcome checked = program.run("check demo-faulty m");
        QCOMPARE(checked.status, 1);
        QVERIFY(checked.out.contains(QRegularExpression("\ndemo-faulty +failed .*\nm +passed +8 +0 +0\n$")));
        const Outcome compared = program.run("compare m m ./m/model.safetensors");
        QCOMPARE(compared.status, 0);
        QVERIFY(compared.out.contains(QRegularExpression("\nmodel +passed .*lossless")));
        const Outcome gated = program.run("analyze m m --min-sqnr 99 --quiet");
        QCOMPARE(gated.status, 1);
        QCOMPARE(gated.err.count('\n'), 2);
        const Outcome mistyped = program.run("analyze m m --scheme int9");
        QCOMPARE(mistyped.status, 2);
        QCOMPARE(mistyped.err.count('\n'), 1);
    }

    void eachCheckpointHasItsOwnReport()
    {
        Program program;
        writeModelToShare(program / "a/m");
        writeModelToShare(program / "b/m");
        const Outcome outcome = program.run(
            QString("analyze %1 %2/ --report r.json --report %3")
                .arg((program / "a/m").c_str(), (program / "b/m").c_str(), (program / "{name}.md").c_str()));
        QCOMPARE(outcome.status, 0);
        QCOMPARE(program.entries(), (QStringList{"a", "a-m.md", "b", "b-m.md", "r-a-m.json", "r-b-m.json"}));
        QVERIFY(readFile(program / "r-a-m.json").find((program / "").string()) == std::string::npos);
    }

    void aLogGetsPlainLinesAndASignalEndsTheBatch()
    {
        Program program;
        writeSparseMatrix(program / "m", 1 << 22, 8192);
        program.setPrelude("exec 2>log");
        writeFile(program / "log", "");
        program.start("analyze m demo --simd scalar --threads 1 --json");
        QVERIFY(QTest::qWaitFor([&] { return readFile(program / "log").ends_with(" left\n"); }, 60'000));
        program.signal(SIGTERM);
        const Outcome outcome = program.finish();
        QCOMPARE(outcome.status, 128 + SIGTERM);
        QVERIFY(outcome.json().at("checkpoints").at(1).at("document").is_null());
        const QString log = readFile(program / "log").c_str();
        QVERIFY2(log.contains(QRegularExpression(R"(^Analyzing m: \d+%, [ -~]+ left\n)")), qPrintable(log));
    }

    void theEnvironmentNamesThePart_data()
    {
        QTest::addColumn<QString>("variables");
        QTest::addColumn<QString>("said");
        const QString array = "SLURM_ARRAY_TASK_MIN=5 SLURM_ARRAY_TASK_MAX=11 SLURM_ARRAY_TASK_STEP=2 "
                              "SLURM_ARRAY_TASK_ID=9 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_ARRAY_TASK_COUNT=";
        QTest::newRow("array") << array + "4" << "part 2/4";
        QTest::newRow("list") << array + "3" << "one range";
        QTest::newRow("srun in an array") << array + "4 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2" << "part 5/8";
        QTest::newRow("srun") << "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=8" << "part 1/2";
        QTest::newRow("mpirun under Slurm")
            << "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=6"
            << "part 4/6";
        QTest::newRow("MPICH") << "PMI_RANK=1 PMI_SIZE=3" << "part 1/3";
        QTest::newRow("container") << "SLURM_PROCID=2 SLURM_NTASKS=8" << "part 2/8";
        QTest::newRow("batch script")
            << "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8" << "finds no Slurm job array";
        QTest::newRow("beyond") << "PMI_RANK=3 PMI_SIZE=3" << "PMI_RANK=3";
    }

    void theEnvironmentNamesThePart()
    {
        QFETCH(QString, variables);
        QFETCH(QString, said);
        Program program;
        writeModelToShare(program / "m");
        program.setPrelude("export " + variables);
        const Outcome outcome = program.run("analyze m --part auto");
        QCOMPARE(outcome.status, said.startsWith("part") ? 0 : 2);
        VERIFY_CONTAINS(outcome.out + outcome.err, said);
    }

    void wrongPartsAreRefused()
    {
        Program program;
        for (const QString line :
             {"analyze demo --part 3/3", "analyze demo --part 0/0", "analyze demo --part 1",
              "check demo --part 0/2", "compare demo demo --part 0/2"}) {
            const Outcome outcome = program.run(line);
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err, "--part");
        }
    }

    void partsAreBalancedByBytes()
    {
        Program program;
        writeModelToShare(program / "m");
        for (int index = 0; index < 4; ++index) {
            const nlohmann::json part =
                program.run(QString("analyze m --json --part %1/4").arg(index)).json();
            int rows = 0;
            for (const nlohmann::json& tensor : part.at("tensors"))
                rows += tensor.at("shape").at(0).get<int>();
            QCOMPARE(rows, 7 * 16);
        }
    }

    void mergedPartsAreTheDirectRun()
    {
        Program program;
        writeModelToShare(program / "m", true);
        writeModelToShare(program / "elsewhere/m", true);
        writeModelToShare(program / "tuned/m", true, 100);
        const QString request = " --scheme fp8,int4:group32 --min-sqnr 25 --quiet";
        // The last two are empty.
        QString parts;
        for (int index = 0; index < 9; ++index) {
            const Outcome part = program.run(QString("analyze %1 --part %2/9 --report p{part}.h5")
                                                 .arg(index == 1 ? "elsewhere/m" : "m")
                                                 .arg(index) +
                                             request);
            QCOMPARE(part.status, index < 7 ? 1 : 0);
            parts.prepend(QString(" p%1.h5").arg(index));
        }
        COMPARE_JSON(program.run("report --json" + parts).json(),
                     program.run("analyze m --json" + request).json());
        for (const QString other : {"tuned/m", "m --exclude *.12.*", "m --allow nonfinite-input"}) {
            QCOMPARE(program.run("analyze --part 1/9 --report p1.h5 " + other + request).status, 1);
            const Outcome mixed = program.run("report --json" + parts);
            QCOMPARE(mixed.status, 3);
            VERIFY_CONTAINS(mixed.err, "differ in checkpoint, options or version");
        }
    }

    void partsWeighedByAnotherImportanceDoNotMerge()
    {
        Program program;
        writeModelToShare(program / "m");
        for (const int index : {0, 1}) {
            writeFile(program / "importance",
                      safetensorsBytes({floatTensor("model.layers.0.mlp.down_proj.weight.in_sq", {128},
                                                    std::vector(128, index == 0 ? 1.0F : 2.0F))}));
            QCOMPARE(program
                         .run(QString("analyze m --importance importance --part %1/2 --report {part}.h5")
                                  .arg(index))
                         .status,
                     0);
        }
        QCOMPARE(program.run("report 0.h5 1.h5").status, 3);
    }

    void aPartSaysThatItIsOne()
    {
        Program program;
        writeModelToShare(program / "m");
        QCOMPARE(program.run("analyze m --part 1/3 --fail-on warning --report r.md --report r.h5").status, 0);
        VERIFY_CONTAINS(QString::fromStdString(readFile(program / "r.md")), "part 1/3 of an analysis");
        const Outcome alone = program.run("report r.h5 --json");
        QCOMPARE(alone.status, 1);
        VERIFY_CONTAINS(alone.err, "parts 0, 2 of 3 are missing");
        COMPARE_JSON(alone.json().at("findings").size(), 1);
    }

    void theLastPartAppliesTheGateToAll()
    {
        Program program;
        writeModelToShare(program / "m");
        const Outcome direct = program.run(writeInShards + "direct --min-sqnr 99");
        QCOMPARE(program.run(writeInShards + "out --min-sqnr 99 --part 1/2").status, 0);
        const Outcome last = program.run(writeInShards + "out --min-sqnr 99 --part 0/2");
        QCOMPARE(last.status, 1);
        COMPARE_JSON(last.json().at("findings"), direct.json().at("findings"));
    }

    void theLastPartCommitsTheDirectRunsBytes()
    {
        Program program;
        writeModelToShare(program / "m");
        for (const QString& command : {writeInShards, QString("dequantize m --shard-size 60kB --json -o ")}) {
            const nlohmann::json direct = program.run(command + "direct").json();
            for (const int index : {2, 0, 1}) {
                QVERIFY(!program.entries().contains("out"));
                const nlohmann::json part =
                    program.run(command + QString("out --part %1/3").arg(index)).json();
                COMPARE_JSON(part.at("complete"), index == 1);
                QCOMPARE(part.at("files") == direct.at("files"), index == 1);
                if (index == 1 && direct.contains("tensors"))
                    COMPARE_JSON(part.at("tensors"), direct.at("tensors"));
            }
            QVERIFY(holdTheSameFiles(program / "out", program / "direct"));
            QCOMPARE(program.run(command + "out --part 49/50").status, 0);
            QCOMPARE(program.entries(), (QStringList{"direct", "m", "out"}));
            fs::remove_all(program / "out");
            fs::remove_all(program / "direct");
        }
    }

    void partsThatRunTogetherCommitOnce()
    {
        Program program;
        writeModelToShare(program / "m");
        QCOMPARE(program.run(writeInShards + "direct").status, 0);
        std::array<Program, 4> parts;
        for (int round = 0; round < 5; ++round) {
            for (int index = 0; index < 4; ++index) {
                parts.at(index).setPrelude(QString("cd '%1'").arg((program / "").c_str()));
                parts.at(index).start(writeInShards + QString("out --part %1/4").arg(index));
            }
            int commits = 0;
            for (Program& part : parts) {
                const Outcome outcome = part.finish();
                QVERIFY2(outcome.status == 0, qPrintable(outcome.err));
                commits += outcome.json().at("complete").get<bool>() ? 1 : 0;
            }
            QCOMPARE(commits, 1);
            QVERIFY(holdTheSameFiles(program / "out", program / "direct"));
            QCOMPARE(program.entries(), (QStringList{"direct", "m", "out"}));
            fs::remove_all(program / "out");
        }
    }

    void anotherJobLeavesPartsAlone()
    {
        Program program;
        writeModelToShare(program / "m");
        QCOMPARE(program.run(writeInShards + "out --part 0/2").status, 0);
        for (const QString line : {"dequantize m -o out --part 0/2 --force", "dequantize m -o out --force"}) {
            const Outcome other = program.run(line);
            QCOMPARE(other.status, 3);
            VERIFY_CONTAINS(other.err, "unfinished work");
        }
        COMPARE_JSON(program.run(writeInShards + "out --part 1/2").json().at("complete"), true);
    }

    void aPartThatIsKilledAtAnyChangeResumes()
    {
        Program program;
        writeModelToShare(program / "m");
        QCOMPARE(program.run(writeInShards + "direct").status, 0);
        Program doomed;
        doomed.setPrelude(QString("cd '%1'").arg((program / "").c_str()));
        doomed.setVariable("LD_PRELOAD", QUANTLOUPE_SIGNAL_AT_CHANGE);
        doomed.setVariable("ASAN_OPTIONS",
                           qEnvironmentVariable("ASAN_OPTIONS") + ":verify_asan_link_order=0");
        doomed.setVariable("QUANTLOUPE_TEST_SIGNAL", QString::number(SIGKILL));
        int change = 1;
        for (bool isCommitted = false; !isCommitted; change += 2) {
            QCOMPARE(program.run(writeInShards + "out --part 0/2").status, 0);
            doomed.setVariable("QUANTLOUPE_TEST_CHANGE", QString::number(change));
            doomed.run(writeInShards + "out --part 1/2");
            isCommitted = program.entries().contains("out");
            if (!isCommitted)
                COMPARE_JSON(program.run(writeInShards + "out --part 1/2").json().at("complete"), true);
            QVERIFY(holdTheSameFiles(program / "out", program / "direct"));
            fs::remove_all(program / "out");
        }
        QVERIFY(change > 10);
    }

    void mpirunGivesTheDirectRunsResults()
    {
        if (QStandardPaths::findExecutable("mpirun.openmpi").isEmpty())
            QSKIP("Open MPI (Debian's openmpi-bin) is not installed.");
        Program program;
        writeModelToShare(program / "m");
        const auto underMpi = [&](const QString& line) {
            const QString own = std::exchange(program.executable, "mpirun.openmpi");
            const Outcome outcome = program.run(
                QString(R"(--allow-run-as-root --host localhost:3 --bind-to none -n 3 "%1" %2 --part auto)")
                    .arg(own, line));
            program.executable = own;
            return outcome;
        };
        program.setVariable("TERM", "xterm");
        const Outcome logged = underMpi("analyze m --report r.h5");
        QCOMPARE(logged.status, 0);
        QVERIFY(logged.out.contains("part 2/3") && !logged.out.contains('\x1b'));
        COMPARE_JSON(program.run("report r-part0.h5 r-part1.h5 r-part2.h5 --json").json(),
                     program.run("analyze m --json").json());
        QCOMPARE(underMpi(writeInShards + "out").status, 0);
        QCOMPARE(program.run(writeInShards + "direct").status, 0);
        QVERIFY(holdTheSameFiles(program / "out", program / "direct"));
    }
};

QUANTLOUPE_SUITE(BatchTest)

} // namespace quantloupe::test

#include "batch_test.moc"
