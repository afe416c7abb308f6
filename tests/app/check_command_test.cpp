// `check`, and the gates that it shares with other commands.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>

namespace quantloupe::test {
namespace {

/// FP8 weights, of which only "sound.weight" has a scale.
void writeScalelessExperts(const fs::path& path, int layers, int experts)
{
    std::vector<RawTensor> tensors{{"sound.weight", "F8_E4M3", {1, 2}, "\x7E\x30"},
                                   floatTensor("sound.weight_scale", {}, {0.001F})};
    for (int index = 0; index < layers * experts; ++index) {
        const QString name = QString("layers.%1.experts.%2.weight").arg(index / experts).arg(index % experts);
        tensors.push_back({name.toStdString(), "F8_E4M3", {1, 2}, "\x7E\x30"});
    }
    writeFile(path, safetensorsBytes(tensors));
}

} // namespace

class CheckCommandTest : public QObject {
    Q_OBJECT

private slots:
    void aSoundModelGetsAVerdictAndItsLimits()
    {
        Program program;
        const Outcome outcome = program.run("check demo --fail-on warning --include *layers.0.*");
        QCOMPARE(outcome.status, 0);
        VERIFY_CONTAINS(outcome.out, "No error or warning in");
        VERIFY_CONTAINS(outcome.out, "Not checked");
        VERIFY_CONTAINS(outcome.out, "that --include and --exclude leave out");
        QCOMPARE(program.run("check demo --headers-only --quiet").out, "");
    }

    void aTruncatedFileIsAnAnswerUntilItsHeaderGoes()
    {
        Program program;
        const std::string bytes =
            safetensorsBytes({floatTensor("a", {2}, {1, 2}), floatTensor("b", {2}, {3, 4})});
        writeFile(program / "m.safetensors", bytes.substr(0, bytes.size() - 3));
        const Outcome outcome = program.run("check m.safetensors --json --headers-only");
        QCOMPARE(outcome.status, 1);
        const nlohmann::json document = outcome.json();
        COMPARE_JSON(document["schema"], "quantloupe.check/1");
        COMPARE_JSON(document["verdict"], "Not sound: 1 error in the headers alone.");
        COMPARE_JSON(document["bytes_scanned"], 0);
        QVERIFY(document["not_checked"].size() > 3);
        const nlohmann::json& finding = document["findings"][0];
        COMPARE_JSON(finding["code"], "truncated-file");
        COMPARE_JSON(finding["found"], std::to_string(bytes.size() - 3) + " bytes");
        QVERIFY(finding.contains("remedy") && !finding.contains("place"));

        writeFile(program / "m.safetensors", bytes.substr(0, 20));
        QCOMPARE(program.run("check m.safetensors").status, 3);
    }

    void fortyThousandFaultsFitOneScreen()
    {
        Program program;
        writeScalelessExperts(program / "m.safetensors", 160, 250);
        const Outcome outcome = program.run("check m.safetensors");
        QCOMPARE(outcome.status, 1);
        VERIFY_CONTAINS(outcome.out, "40,000 tensors\n  layers.{0..159}.experts.{0..249}.weight\n");
        QVERIFY2(outcome.out.count('\n') <= 24, qPrintable(outcome.out));

        writeScalelessExperts(program / "m.safetensors", 2, 5);
        QCOMPARE(program.run("check m.safetensors --all").out.count("cannot be decoded: it holds"), 10);
    }

    void allowedFindingsStayAsNotes()
    {
        Program program;
        writeScalelessExperts(program / "m.safetensors", 2, 1);
        for (const QString command : {"check", "inspect", "analyze"}) {
            const QString line = command + " m.safetensors --json --allow ";
            const Outcome partly = program.run(line + "Missing-Scale:layers.0.*");
            QCOMPARE(partly.status, 1);
            COMPARE_JSON(partly.json()["findings"][0]["severity"], "note");
            COMPARE_JSON(partly.json()["findings"][1]["severity"], "error");
            QCOMPARE(program.run(line + "missing-scale").status, 0);
        }
        VERIFY_CONTAINS(program.run("check m.safetensors --allow missing-scale").out, "note missing-scale");
    }

    void warningsFailOnlyWhenAsked()
    {
        Program program;
        writeFile(program / "m.safetensors", safetensorsBytes({floatTensor("w", {2, 2}, {1, 2, 3, NAN})}));
        const QString line = "analyze m.safetensors --fail-on ";
        QCOMPARE(program.run(line + "error").status, 0);
        QCOMPARE(program.run(line + "warning").status, 1);
        QCOMPARE(program.run(line + "warning --allow nonfinite-input").status, 0);
    }

    void wrongGatesAreWrongUsage()
    {
        Program program;
        for (const QString gate : {"--fail-on note", "--allow no-such-code", "--allow missing-scale:"})
            QCOMPARE(program.run("check demo " + gate).status, 2);
    }
};

QUANTLOUPE_SUITE(CheckCommandTest)

} // namespace quantloupe::test

#include "check_command_test.moc"
