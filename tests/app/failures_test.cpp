// Wrong usage, bad files and a hostile environment: one sentence, the right status, and nothing left behind.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

#include <csignal>

namespace quantloupe::test {

class FailuresTest : public QObject {
    Q_OBJECT

private slots:
    void refusal_data()
    {
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("cause");
        const auto add = [](const char* line, int status, const char* cause) {
            QTest::newRow(line) << status << cause;
        };
        add("analyse demo", 2, "analyze");
        add("--json inspect demo", 2, "first word");
        add("analyze", 2, "CKPT");
        add("inspect demo extra", 2, "extra");
        add("analyze demo --nonsense", 2, "--nonsense");
        add("analyze demo --scheme", 2, "--scheme");
        add("analyze demo --scheme int9:channel", 2, "int9");
        add("analyze absent --scheme fp7", 2, "fp7");
        add("analyze demo --include nothing", 2, "--include");
        add("analyze demo --threads 0", 2, "--threads");
        add("analyze demo --threads 1.5", 2, "--threads");
        add("analyze demo --threads 1e30", 2, "--threads");
        add("analyze demo --min-sqnr nan", 2, "--min-sqnr");
        add("analyze demo --min-sqnr 30,5", 2, "30,5");
        add("analyze demo --simd mmx", 2, "mmx");
        add("analyze demo --device tpu", 2, "tpu");
        add("analyze demo --device cuda:99", 3, "cuda");
        add("inspect demo --force", 2, "--force");
        add("inspect absent", 3, "absent");
        add("inspect nobody/nothing", 3, "nobody/nothing");
        add("inspect empty --json", 3, "empty");
        add("inspect text", 3, "text");
        add("analyze cut --json", 3, "cut");
        add("dequantize cut -o out", 3, "cut");
        add("dequantize demo", 2, "--output");
        add("dequantize demo -o out --dtype int8", 2, "bf16");
        add("dequantize demo -o out --shard-size 5G", 2, "5GiB");
        add("dequantize demo -o text/out", 3, "text");
    }

    void refusal()
    {
        QFETCH(int, status);
        QFETCH(QString, cause);
        Program program;
        const std::string whole = safetensorsBytes({floatTensor("w", {2, 2}, {1, 2, 3, 4})});
        writeFile(program / "cut", whole.substr(0, whole.size() - 1));
        writeFile(program / "empty", "");
        writeFile(program / "text", "This is no checkpoint.\n");

        const Outcome outcome = program.run(QTest::currentDataTag());
        QCOMPARE(outcome.status, status);
        QCOMPARE(outcome.out, "");
        QVERIFY2(outcome.err.startsWith("quantloupe: ") && outcome.err.count('\n') == 1,
                 qPrintable(outcome.err));
        VERIFY_CONTAINS(outcome.err.toLower(), cause.toLower());
        QCOMPARE(program.entries(), (QStringList{"cut", "empty", "text"}));
    }

    void noCommandIsWrongUsage()
    {
        const Outcome outcome = Program().run("");
        QCOMPARE(outcome.status, 2);
        VERIFY_CONTAINS(outcome.err, "Commands:");
    }

    void anEmptyValueIsNoDefault()
    {
        Program program;
        program.setPrelude(R"(set -- "$@" "")");
        QCOMPARE(program.run("dequantize demo --force -o").status, 2);
        QCOMPARE(program.run("analyze demo --min-sqnr").status, 2);
        QCOMPARE(program.entries(), QStringList());
    }

    void aFullStdoutIsAFailure()
    {
        Program program;
        program.setPrelude("exec >/dev/full");
        for (const QString line : {"--version", "formats", "analyze demo --json"}) {
            const Outcome outcome = program.run(line);
            QCOMPARE(outcome.status, 3);
            VERIFY_CONTAINS(outcome.err, "No space left");
        }
    }

    void aClosedPipeEndsQuietly()
    {
        for (const QString disposition : {"trap - PIPE", "trap '' PIPE"}) {
            Program program;
            program.setPrelude(disposition + "; mkfifo pipe; exec 3<>pipe >pipe 3<&-");
            const Outcome outcome = program.run("analyze demo --json");
            QCOMPARE(outcome.status, 128 + SIGPIPE);
            QCOMPARE(outcome.err, "");
        }
    }

    void aFailedWriteLeavesNothing()
    {
        Program program;
        program.setPrelude("ulimit -f 16");
        const Outcome outcome = program.run("dequantize demo -o out");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "too large");
        QCOMPARE(program.entries(), QStringList());
    }

    void aSignalLeavesNothing()
    {
        for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
            Program program;
            writeSparseMatrix(program / "m", 65536, 8192);
            program.start("dequantize m -o out --dtype f16 --simd scalar --threads 1");
            QVERIFY(QTest::qWaitFor([&] { return program.entries().size() > 1; }, 30'000));
            program.signal(number);
            const Outcome outcome = program.finish();
            QCOMPARE(outcome.status, 128 + number);
            VERIFY_CONTAINS(outcome.err, "Interrupted");
            QCOMPARE(program.entries(), QStringList{"m"});
        }
    }

    void moreShardsThanTheSoftLimitOpen()
    {
        Program program;
        nlohmann::json index;
        for (int shard = 0; shard < 100; ++shard) {
            const std::string name = "w" + std::to_string(shard);
            index["weight_map"][name] = name + ".safetensors";
            writeFile(program / ("m/" + name + ".safetensors"),
                      safetensorsBytes({floatTensor(name, {1, 1}, {1})}));
        }
        writeFile(program / "m/model.safetensors.index.json", index.dump());
        program.setPrelude("ulimit -S -n 32");
        QCOMPARE(program.run("analyze m --json").json().at("tensors").size(), 100U);
    }
};

QUANTLOUPE_SUITE(FailuresTest)

} // namespace quantloupe::test

#include "failures_test.moc"
