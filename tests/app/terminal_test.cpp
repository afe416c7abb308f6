#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QTest>

#include <csignal>

namespace quantloupe::test {

class TerminalTest : public QObject {
    Q_OBJECT

private slots:
    void colourIsForTerminalsThatWantIt()
    {
        Program program;
        QVERIFY(!program.run("formats").out.contains('\x1b'));
        program.useTerminal(80);
        VERIFY_CONTAINS(program.run("formats").out, "\x1b[1m");
        program.setVariable("NO_COLOR", "1");
        QVERIFY(!program.run("formats").out.contains('\x1b'));
    }

    void outputFitsEightyColumns()
    {
        Program program;
        program.useTerminal(80);
        program.setVariable("NO_COLOR", "1");
        for (const QString command : {"inspect demo", "analyze demo", "formats", "hardware"}) {
            const Outcome outcome = program.run(command);
            QCOMPARE(outcome.status, 0);
            for (const QString& line : outcome.out.split("\r\n"))
                QVERIFY2(line.section("\x1b[K", -1).size() <= 80, qPrintable(line));
        }
    }

    void textFromFilesStaysText()
    {
        // ESC, BEL, CR, DEL, the one-character CSI, a change of direction, and Chinese, which is just text.
        const std::string name = "a\x1b[2J\a\r\x7f\xc2\x9b" + std::string{'\xe2', '\x80', '\xae'} + "权";
        const auto file = [&](const std::string& dtype) {
            nlohmann::json header;
            header["__metadata__"][name] = name;
            header[name] = {{"dtype", dtype}, {"shape", {1, 2}}, {"data_offsets", {0, 8}}};
            return safetensorsBytes(header.dump(), bytesOf<float>({1, 0.3F}));
        };
        Program program;
        program.setVariable("LC_ALL", "C");
        writeFile(program / "sound", file("F32"));
        writeFile(program / "damaged", file("F16"));

        for (const QString line : {"inspect sound", "analyze sound --min-sqnr 200", "inspect damaged"}) {
            const Outcome outcome = program.run(line);
            const QString text = outcome.out + outcome.err;
            VERIFY_CONTAINS(text, R"(a\x1b[2J\x07\x0d\x7f\xc2\x9b\xe2\x80\xae权)");
            QVERIFY(!text.contains(QRegularExpression(R"((?!\n)[\p{Cc}\p{Cf}])")));
        }
        const Outcome json = program.run("inspect sound --json");
        QVERIFY(!json.out.contains(QRegularExpression("[^ -~\n]")));
        COMPARE_JSON(json.json().at("tensors").at(0).at("name"), name);
    }

    void aLongJobShowsTheTimeLeftAndErasesIt()
    {
        Program program;
        program.useTerminal(80);
        writeSparseMatrix(program / "m", 1 << 20, 8192);
        program.start("analyze m --simd scalar --threads 1");
        QVERIFY(QTest::qWaitFor([&] { return program.terminalText().contains(" left"); }, 30'000));
        program.signal(SIGINT);
        const Outcome outcome = program.finish();
        QCOMPARE(outcome.status, 128 + SIGINT);
        VERIFY_CONTAINS(outcome.out, "\r\x1b[Kquantloupe: Interrupted");
    }
};

QUANTLOUPE_SUITE(TerminalTest)

} // namespace quantloupe::test

#include "terminal_test.moc"
