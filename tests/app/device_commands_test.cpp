#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QStandardPaths>
#include <QTest>

namespace quantloupe::test {
namespace {

/// Runs a script of installer/ in place of the command line, with every GPU hidden.
Outcome runScript(Program& program, const QString& interpreter, const QString& line)
{
    program.setVariable("CUDA_VISIBLE_DEVICES", "-1");
    program.executable = QStandardPaths::findExecutable(interpreter);
    return program.run(line);
}

} // namespace

class DeviceCommandsTest : public QObject {
    Q_OBJECT

private slots:
    void selftestCoversEveryTargetAndSaysWhyThereIsNoGpu()
    {
        Program program;
        program.setVariable("CUDA_VISIBLE_DEVICES", "-1");
        const auto targets = program.run("hardware --json").json().at("simd_targets");
        const Outcome outcome = program.run("selftest --json");
        QCOMPARE(outcome.status, 0);
        const auto json = outcome.json();
        QCOMPARE(json.at("backends").size(), targets.size());
        for (std::size_t i = 0; i < targets.size(); ++i) {
            COMPARE_JSON(json["backends"][i]["backend"], "cpu/" + targets[i].get<std::string>());
            COMPARE_JSON(json["backends"][i]["passed"], true);
        }
        COMPARE_JSON(json.at("findings").at(0).at("code"), "no-gpu");
        QCOMPARE(program.run("selftest --device cuda").status, 3);
    }

    void selftestTakesOneTarget()
    {
        Program program;
        const auto json = program.run("selftest --device CPU --simd Scalar --json").json();
        QCOMPARE(json.at("backends").size(), 1);
        COMPARE_JSON(json["backends"][0]["backend"], "cpu/scalar");
        COMPARE_JSON(json["findings"], nlohmann::json::array());
        QCOMPARE(program.run("selftest --device cpu --simd scalar --quiet").out, "");
        QCOMPARE(program.run("selftest --simd mmx").status, 2);
    }

    void theMeasuredRankingFollowsTheFigures()
    {
        Program program;
        const auto estimated = program.run("hardware --json").json().at("devices").at(0);
        const auto cpu = program.run("hardware --measure --json").json().at("devices").at(0);
        QVERIFY(!estimated.contains("measured"));
        const auto& ranking = cpu.at("performance_ranking");
        const auto& before = estimated.at("performance_ranking");
        QVERIFY(std::is_permutation(ranking.begin(), ranking.end(), before.begin(), before.end()));
        double faster = std::numeric_limits<double>::infinity();
        for (std::size_t i = 0; i < ranking.size(); ++i) {
            const auto& timed = cpu.at("measured").at("analysis").at(i);
            COMPARE_JSON(timed.at("scheme"), ranking[i]);
            QVERIFY(timed.at("resident_weights_per_second").is_null());
            const auto speed = timed.at("weights_per_second").get<double>();
            QVERIFY(speed > 0 && speed <= faster);
            faster = speed;
        }
    }

    void theBundledGpuCheckRehearsesAndNeedsAGpuForMore()
    {
        if (QStandardPaths::findExecutable("python3").isEmpty())
            QSKIP("The GPU check needs python3.");
        Program program;
        const Outcome bundled = runScript(
            program, "bash", "\"" QUANTLOUPE_INSTALLER "/bundle.sh\" \"a kit\" \"" QUANTLOUPE_PROGRAM "\"");
        QVERIFY2(bundled.status == 0, qPrintable(bundled.err));

        const Outcome refused = runScript(program, "python3", "\"a kit/gpu_check.py\"");
        QCOMPARE(refused.status, 3);
        QVERIFY2(refused.err.contains("--rehearse"), qPrintable(refused.err));

        const Outcome rehearsed =
            runScript(program, "python3", "\"a kit/gpu_check.py\" --rehearse --folder .");
        QVERIFY2(rehearsed.status == 0, qPrintable(rehearsed.out + rehearsed.err));
        for (const char* line :
             {"passed     selftest", "passed     same-analysis", "passed     same-bytes",
              "rehearsed  dequantize", "rehearsed  file", " torch ", " memcheck ", " racecheck "})
            QVERIFY2(rehearsed.out.contains(line), qPrintable(rehearsed.out));
        QCOMPARE(program.entries(), QStringList{"a kit"});
    }
};

QUANTLOUPE_SUITE(DeviceCommandsTest)

} // namespace quantloupe::test

#include "device_commands_test.moc"
