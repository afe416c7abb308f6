// `--report`: what it may overwrite, and what it must keep to itself. Other programs read the formats in
// tests/interop/test_reports.py.

#include "core/report/report_format.h"
#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

std::string oneSmallWeight()
{
    return safetensorsBytes({floatTensor("a.weight", {4, 32}, gaussian(128, 1))});
}

QString reportText(const Program& program, const std::string& name)
{
    return QString::fromStdString(readFile(program / name));
}

} // namespace

class ReportsTest : public QObject {
    Q_OBJECT

private slots:
    void aFailedGateStillReplacesTheEarlierReports()
    {
        Program program;
        writeFile(program / "model.safetensors", oneSmallWeight());
        const QString line = "analyze . --report a.json --report A.MD --report new/a.csv";
        QCOMPARE(program.run(line).status, 0);
        QVERIFY(!reportText(program, "A.MD").contains("below-min-sqnr"));
        QCOMPARE(program.run(line + " --min-sqnr 90").status, 1);
        for (const char* name : {"a.json", "A.MD", "new/a.csv"})
            VERIFY_CONTAINS(reportText(program, name), "below-min-sqnr");
        QCOMPARE(program.entries().size(), 4);
    }

    void onlyAnUneditedReportIsReplacedWithoutForce_data()
    {
        QTest::addColumn<QString>("name");
        for (const char* name : {"a.html", "a.md", "a.csv", "a.json", "a.h5"})
            QTest::newRow(name) << name;
    }

    void onlyAnUneditedReportIsReplacedWithoutForce()
    {
        QFETCH(QString, name);
        Program program;
        writeFile(program / "m/model.safetensors", oneSmallWeight());
        const QString line = "analyze m --scheme fp8 --report " + name;
        const fs::path file = program / name.toStdString();
        QCOMPARE(program.run(line).status, 0);
        QCOMPARE(program.run(line).status, 0);
        const std::string report = readFile(file);
        std::string changed = report;
        changed[changed.size() / 2] ^= 1;
        for (const std::string& text :
             {changed, report + "My notes\n", std::string("# quantloupe made this model\n")}) {
            writeFile(file, text);
            const Outcome refused = program.run(line);
            QCOMPARE(refused.status, 3);
            VERIFY_CONTAINS(refused.err, "add --force");
            QVERIFY(readFile(file) == text);
        }
        QCOMPARE(program.run(line + " --force").status, 0);
        QCOMPARE(program.run(line).status, 0);
    }

    void aPlanIsReplacedOnlyWithForce()
    {
        Program program;
        writeFile(program / "m", safetensorsBytes({floatTensor("fc.weight", {2, 32}, gaussian(64, 1))}));
        QCOMPARE(program.run("plan m --bits 9 -o a.json --report b.json --report c.h5").status, 0);
        const std::string plan = readFile(program / "b.json");
        for (const char* line : {"analyze m --report a.json", "plan m --bits 8 --report b.json",
                                 "check m --report b.json", "report c.h5 --report b.json"})
            QCOMPARE(program.run(line).status, 3);
        QCOMPARE(readFile(program / "b.json"), plan);
        for (const char* line : {"analyze m", "check m", "compare m m", "report c.h5", "plan m --bits 8"})
            QCOMPARE(program.run(QString(line) + " --report b.json --force").status, 0);
    }

    void linksAndModesAreRespected()
    {
        Program program;
        writeFile(program / "m", oneSmallWeight());
        QCOMPARE(program.run("check m --report a.md --report private.md").status, 0);
        const std::string first = readFile(program / "a.md");
        fs::permissions(program / "a.md", fs::perms::owner_read);
        VERIFY_CONTAINS(program.run("check m --report a.md").err, "read-only");

        fs::create_symlink("a.md", program / "link.md");
        fs::create_hard_link(program / "a.md", program / "hard.md");
        VERIFY_CONTAINS(program.run("check m --report link.md").err, "as a link");
        QCOMPARE(program.run("check m --report link.md --report hard.md --force").status, 0);
        QCOMPARE(readFile(program / "a.md"), first);

        const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
        fs::permissions(program / "private.md", own);
        QCOMPARE(program.run("check m --report private.md").status, 0);
        QVERIFY(fs::status(program / "private.md").permissions() == own);
    }

    void forceReplacesNoInputAndNoWeights_data()
    {
        QTest::addColumn<QString>("start");
        QTest::addColumn<QString>("file");
        const auto add = [](const char* start, const char* file) {
            QTest::addRow("%s %s", start, file) << start << file;
        };
        add("analyze m --report", "m/README.md");
        add("analyze m --report", "hard.json");
        add("analyze m --report", "link/tokenizer.json");
        add("analyze m/model.safetensors --report", "m/tokenizer.json");
        add("check m/other.safetensors --report", "m/config.json");
        add("check pipe --report", "pipe/scheduler/scheduler_config.json");
        add("check pipe --report", "pipe/unet/config.json");
        add("check pipe --report", "pipe/model_index.json");
        add("compare m pipe --report", "pipe/model_index.json");
        add("plan m --bits 9 -o", "m/tokenizer.json");
        add("plan m --bits 9 -o", "m/other.safetensors");
        add("plan m --bits 9 -o", "pipe/unet/model.safetensors");
        add("plan m --bits 9 --recipe", "cut.gguf");
        add("plan m --bits 9 --importance cut.gguf -o", "cut.gguf");
    }

    void forceReplacesNoInputAndNoWeights()
    {
        QFETCH(QString, start);
        QFETCH(QString, file);
        Program program;
        for (const char* name : {"m/model.safetensors", "m/other.safetensors", "pipe/unet/model.safetensors"})
            writeFile(program / name, oneSmallWeight());
        for (const char* name : {"m/config.json", "m/tokenizer.json", "m/README.md", "pipe/unet/config.json",
                                 "pipe/scheduler/scheduler_config.json", "cut.gguf"})
            writeFile(program / name, R"({"by": "quantloupe"})");
        writeFile(program / "pipe/model_index.json", R"({"unet": [], "scheduler": []})");
        fs::create_hard_link(program / "m/config.json", program / "hard.json");
        fs::create_directory_symlink("m", program / "link");
        const std::string before = readFile(program / file.toStdString());
        const Outcome outcome = program.run(start + ' ' + file + " --force");
        VERIFY_CONTAINS(outcome.err, "Cannot write " + file);
        QVERIFY(readFile(program / file.toStdString()) == before);
    }

    void aBatchProtectsTheFilesOfEachCheckpoint()
    {
        Program program;
        writeFile(program / "config/model.safetensors", oneSmallWeight());
        writeFile(program / "b/model.safetensors", oneSmallWeight());
        writeFile(program / "b/config.json", "{}");
        QCOMPARE(program.run("check config b --report b/{name}.json --force").status, 3);
        QCOMPARE(readFile(program / "b/config.json"), "{}");
        QCOMPARE(program.run("check b --report b/{name}.json").status, 0);
    }

    void theJsonReportIsThePrintedDocumentAndItsOrigin()
    {
        Program program;
        writeFile(program / "in/a b.safetensors", oneSmallWeight());
        const nlohmann::json printed =
            program.run(R"(analyze "in/a b.safetensors" --exclude /x/* --json --report=out/a.json)").json();
        auto report = nlohmann::json::parse(readFile(program / "out/a.json"));
        COMPARE_JSON(report["command"],
                     "quantloupe analyze 'a b.safetensors' --exclude '/x/*' --json --report=a.json");
        COMPARE_JSON(report["device"], printed["backend"]);
        for (const char* key : {"command", "device", "caveat", "checksum"})
            QCOMPARE(report.erase(key), 1U);
        COMPARE_JSON(report, printed);
    }

    void theHelpListsEveryFormat()
    {
        Program program;
        const QString help = program.run("plan --help").out;
        for (const ReportFormat& format : reportFormats())
            VERIFY_CONTAINS(help, QString::fromStdString(' ' + std::string(format.extension)));
    }

    void aPlansReportIsAPlan()
    {
        Program program;
        const nlohmann::json plan = program.run("plan demo --bits 5 --json --report plan.json").json();
        const Outcome written = program.run("quantize demo --plan plan.json -o out --dry-run --json");
        COMPARE_JSON(written.json()["bytes"], plan["bytes"]);
    }

    void noFolderIsNamed()
    {
        Program program;
        const fs::path model = program / "secret place/model";
        writeFile(model / "one.safetensors", oneSmallWeight());
        writeFile(model / "two.safetensors", oneSmallWeight().substr(0, 20));
        writeFile(model / "model.safetensors.index.json",
                  R"({"weight_map": {"a.weight": "one.safetensors", "b.weight": "two.safetensors",
                                     "c.weight": "three.safetensors"}})");
        fs::create_directory_symlink(model, program / "link");
        for (const fs::path& typed : {model, model / "", model / "../model/.",
                                      model / "model.safetensors.index.json", program / "link"}) {
            const Outcome outcome =
                program.run(QString(R"(check "%1" --report "%2" --report a.csv --report a.md)")
                                .arg(typed.c_str(), (program / "a.json").c_str()));
            QCOMPARE(outcome.status, 1);
            for (const char* name : {"a.json", "a.csv", "a.md"}) {
                const QString text = reportText(program, name);
                VERIFY_CONTAINS(text, "two.safetensors");
                QVERIFY2(!text.contains("secret") &&
                             !text.contains(model.parent_path().parent_path().filename().c_str()),
                         qPrintable(text));
            }
        }
    }

    void whatCannotBeWrittenIsRefusedBeforeTheWork_data()
    {
        QTest::addColumn<QString>("options");
        QTest::addColumn<int>("status");
        QTest::addColumn<QString>("message");
        QTest::newRow("extension") << "--report a.txt" << 2 << ".csv";
        QTest::newRow("input") << "--importance x.json --report ./x.json" << 2 << "is an input";
        QTest::newRow("output") << "-o p.json --report p.json" << 2 << "another output";
        QTest::newRow("weights") << "--report weights.json" << 3 << "belongs to a checkpoint";
        QTest::newRow("config") << "--report model/config.json" << 3 << "add --force";
        QTest::newRow("card") << "--report model/README.md" << 3 << "add --force";
        QTest::newRow("folder") << "--report folder.md" << 3 << "not a regular file";
        QTest::newRow("under a file") << "--report weights.json/a.md" << 3 << "is not a folder";
    }

    void whatCannotBeWrittenIsRefusedBeforeTheWork()
    {
        QFETCH(QString, options);
        QFETCH(int, status);
        QFETCH(QString, message);
        Program program;
        writeFile(program / "weights.json", oneSmallWeight());
        writeFile(program / "model/config.json", "{}");
        writeFile(program / "model/README.md", "# My model");
        writeFile(program / "folder.md/a", "");
        const Outcome outcome = program.run("plan absent --bits 4 --report first.md " + options);
        QCOMPARE(outcome.status, status);
        VERIFY_CONTAINS(outcome.err, message);
        QCOMPARE(program.entries().size(), 3);
    }

    void aPdfNeedsTheDesktopApplication()
    {
        Program program;
        fs::copy_file(program.executable.toStdString(), program / "quantloupe");
        program.executable = (program / "quantloupe").c_str();
        program.setPrelude("PATH=/absent");
        const Outcome outcome = program.run("analyze absent --report a.pdf");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "quantloupe-gui is missing");
    }

    void theTarballTakesTheDesktopApplicationFromThePath()
    {
        Program program;
        writeFile(program / "tarball/glibc/ld.so", "");
        fs::create_directory(program / "tarball/lib");
        fs::copy_file(program.executable.toStdString(), program / "tarball/lib/quantloupe");
        program.executable = "tarball/lib/quantloupe";
        writeFile(program / "bin/quantloupe-gui", "#!/bin/sh\nprintf %s \"$LD_LIBRARY_PATH\" >\"$3\"\n");
        fs::permissions(program / "bin/quantloupe-gui", fs::perms::owner_all);
        writeFile(program / "model.safetensors", oneSmallWeight());

        program.setPrelude("PATH=bin");
        QCOMPARE(program.run("analyze . --report a.pdf").status, 3);
        program.setPrelude(
            "PATH=$PWD/bin; LD_LIBRARY_PATH=$(pwd -P)/tarball/lib:/mine; export LD_LIBRARY_PATH");
        QCOMPARE(program.run("analyze . --report a.pdf").status, 0);
        QCOMPARE(reportText(program, "a.pdf").section('%', 0, 0), "/mine");
    }

    void aFailedWriteKeepsTheEarlierReportAndSparesTheOthers()
    {
        Program program;
        writeFile(program / "a.json", "earlier");
        program.setPrelude("ulimit -f 16");
        const Outcome outcome = program.run("analyze demo --report a.json --report a.md --force");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "Cannot write a.json");
        QCOMPARE(reportText(program, "a.json"), "earlier");
        QCOMPARE(program.entries(), (QStringList{"a.json", "a.md"}));
    }
};

QUANTLOUPE_SUITE(ReportsTest)

} // namespace quantloupe::test

#include "reports_test.moc"
