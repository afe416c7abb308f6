// What each command answers when all is well.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QTest>

#include <cmath>

namespace quantloupe::test {
namespace {

/// Under int8:tensor, "lossy" has scale 1 and one error, of 0.25, and "exact" has none.
void writeKnownModel(const fs::path& path)
{
    writeFile(path, safetensorsBytes({floatTensor("lossy", {2, 2}, {127, 0.25F, -3, 0}),
                                      floatTensor("exact", {1, 2}, {127, -5}, DType::BF16),
                                      floatTensor("bias", {2}, {1, 2})}));
}

/// Twelve layers, of which the seventh has an outlier.
void writeLayeredModel(const fs::path& path)
{
    std::vector<RawTensor> tensors;
    for (unsigned layer = 0; layer < 12; ++layer) {
        std::vector<float> values = gaussian(std::int64_t{128} * 128, layer);
        values[0] = layer == 7 ? 60 : values[0];
        tensors.push_back(floatTensor("layers." + std::to_string(layer) + ".weight", {128, 128}, values));
    }
    writeFile(path, safetensorsBytes(tensors));
}

/// The E4M3 codes of 1, 2, -1 and 0, and a scale of 3.
void writeFp8Model(const fs::path& path)
{
    writeFile(path, safetensorsBytes({{"fc.weight", "F8_E4M3", {2, 2}, std::string("\x38\x40\xB8\x00", 4)},
                                      floatTensor("fc.weight_scale", {}, {3}),
                                      floatTensor("fc.bias", {2}, {1, 2})}));
}

} // namespace

class CommandsTest : public QObject {
    Q_OBJECT

private slots:
    void everyExampleInHelpIsAccepted()
    {
        Program program;
        const QString help = program.run("--help").out;
        QString examples = help;
        for (const QString command : {"inspect", "analyze", "check", "dequantize", "hardware", "formats"}) {
            VERIFY_CONTAINS(help, "\n  " + command);
            const Outcome outcome = program.run(command + " --help");
            QCOMPARE(outcome.status, 0);
            VERIFY_CONTAINS(outcome.out, "Examples:\n  quantloupe " + command);
            examples += outcome.out;
        }
        for (QString line : examples.split('\n')) {
            QVERIFY2(line.size() <= 80, qPrintable(line));
            if (!line.startsWith("  quantloupe "))
                continue;
            line = line.mid(13).section(" |", 0, 0).section(" >", 0, 0).remove('\'');
            const Outcome outcome = program.run(line);
            QVERIFY2(outcome.status == 0 || (outcome.status == 3 && !line.contains("demo")),
                     qPrintable(line + ": " + outcome.err));
        }
    }

    void versionIsPrinted()
    {
        QVERIFY(QRegularExpression(R"(^quantloupe \d+\.\d+\.\d+\n$)")
                    .match(Program().run("--version").out)
                    .hasMatch());
    }

    void everyDocumentStandsAloneWithItsSchema()
    {
        for (const QString line :
             {"inspect demo", "analyze demo", "dequantize demo -o out --dry-run", "hardware", "formats"}) {
            const Outcome outcome = Program().run(line + " --json");
            QCOMPARE(outcome.status, 0);
            QCOMPARE(outcome.err, "");
            QVERIFY(outcome.json().at("schema").get<std::string>().starts_with("quantloupe."));
        }
    }

    void analysisAgreesWithArithmetic()
    {
        Program program;
        writeKnownModel(program / "m");
        const auto json = program.run("analyze m --scheme INT8:Tensor --json").json();
        COMPARE_JSON(json.at("schema"), "quantloupe.analysis/1");
        COMPARE_JSON(json.at("skipped").at(0).at("name"), "bias");

        const auto& exact = json.at("tensors").at(0).at("results").at(0);
        COMPARE_JSON(exact.at("mse"), 0);
        QVERIFY(exact.at("sqnr_db").is_null());

        const auto& tensor = json.at("tensors").at(1);
        QCOMPARE(tensor.at("shape").dump(), "[2,2]");
        COMPARE_JSON(tensor.at("values").at("min"), -3);
        const auto& lossy = tensor.at("results").at(0);
        COMPARE_JSON(lossy.at("scheme"), "INT8:Tensor");
        COMPARE_JSON(lossy.at("bits_per_weight"), 16);
        COMPARE_JSON(lossy.at("mse"), 0.0625 / 4);
        COMPARE_JSON(lossy.at("max_abs_error"), 0.25);
        COMPARE_JSON(lossy.at("flushed"), 1);
        QVERIFY(std::abs(lossy.at("sqnr_db").get<double>() - (10 * std::log10(16138.0625 / 0.0625))) < 1e-4);

        const auto& total = json.at("totals").at(0);
        COMPARE_JSON(total.at("bytes"), 4 + 4 + 2 + 4);
        QVERIFY(std::abs(total.at("sqnr_db").get<double>() - (10 * std::log10(32292.0625 / 0.0625))) < 1e-4);
    }

    void repeatedOptionsLeaveTheCheckpointAlone()
    {
        Program program;
        writeLayeredModel(program / "my model é");
        const auto json =
            program
                .run("analyze --json --device CPU --simd Scalar --scheme nf4 --scheme=fp8,q4_0 "
                     "--include *.1* --include [l]ayers.2.weigh[t] --exclude *.10.* \"my model é\"")
                .json();
        COMPARE_JSON(json.at("backend"), "cpu/scalar");
        QCOMPARE(json.at("totals").size(), 3U);
        QCOMPARE(json.at("tensors").size(), 3U);
    }

    void threadsChangeNothing()
    {
        Program program;
        COMPARE_JSON(program.run("analyze demo --json --threads 1").json(),
                     program.run("analyze demo --json --threads 5").json());
    }

    void summaryNamesOnlyWhatStandsOut()
    {
        Program program;
        writeLayeredModel(program / "m");
        const QString integer = program.run("analyze m --scheme int8:tensor").out;
        VERIFY_CONTAINS(integer, "layers.7.weight");
        VERIFY_CONTAINS(integer, "times its RMS");
        QCOMPARE(integer.count("layers."), 1);

        const QString floating = program.run("analyze m --scheme fp8").out.simplified();
        VERIFY_CONTAINS(floating, "the weights alone cannot tell");
        QCOMPARE(floating.count("layers."), 0);
    }

    void summarySaysWhenLosslessTensorsLiftTheTotal()
    {
        Program program;
        writeKnownModel(program / "m");
        VERIFY_CONTAINS(program.run("analyze m --scheme int8:tensor").out, "stores exactly (exact)");
        QVERIFY(!program.run("analyze m --scheme int8:tensor --exclude lossy").out.contains("lifted"));
    }

    void summaryCopesWithNothingToMeasure()
    {
        Program program;
        writeFile(program / "m",
                  safetensorsBytes({floatTensor("bias", {1}, {1}), floatTensor("zero", {1, 2}, {0, 0}),
                                    floatTensor("bad", {1, 1}, {NAN})}));
        VERIFY_CONTAINS(program.run("analyze m --include bias").out, "no matrix");
        VERIFY_CONTAINS(program.run("analyze m --include zero").out, "fp8 changes no value");
        VERIFY_CONTAINS(program.run("analyze m --include bad").out, "no finite values");
        const auto tensor = program.run("analyze m --include bad --json").json().at("tensors").at(0);
        QCOMPARE(tensor.at("values").dump(), R"({"max":null,"min":null,"rms":null})");
    }

    void gateDecidesTheStatus()
    {
        Program program;
        writeKnownModel(program / "m");
        const Outcome passed = program.run("analyze m --scheme int8:tensor --min-sqnr 54 --quiet");
        QCOMPARE(passed.status, 0);
        QCOMPARE(passed.out + passed.err, "");
        QCOMPARE(program.run("analyze --min-sqnr -1 m").status, 0);

        const Outcome failed = program.run("analyze m --scheme int8:tensor --min-sqnr 55 --json");
        QCOMPARE(failed.status, 1);
        VERIFY_CONTAINS(failed.err, "lossy under int8:tensor keeps 54.11 dB");
        QCOMPARE(failed.json().at("findings").size(), 1U);
        COMPARE_JSON(failed.json().at("findings").at(0).at("tensor"), "lossy");
    }

    void inspectFoldsUnlessAskedForAll()
    {
        Program program;
        writeLayeredModel(program / "m");
        const QString folded = program.run("inspect m").out;
        VERIFY_CONTAINS(folded, "layers.{0..11}.weight");
        VERIFY_CONTAINS(folded, "196,608");
        QCOMPARE(program.run("inspect m --all").out.count("[128, 128]"), 12);
    }

    void inspectCountsAScaleWithItsWeight()
    {
        Program program;
        writeFp8Model(program / "m");
        const auto tensors = program.run("inspect m --json").json().at("tensors");
        QCOMPARE(tensors.size(), 2U);
        COMPARE_JSON(tensors.at(1).at("name"), "fc.weight");
        COMPARE_JSON(tensors.at(1).at("dtype"), "F8_E4M3");
        COMPARE_JSON(tensors.at(1).at("bits_per_weight"), 16);
    }

    void dequantizeWritesAndNeverOverwritesUnasked()
    {
        Program program;
        writeFp8Model(program / "m");
        VERIFY_CONTAINS(program.run("dequantize m -o out --dry-run").out, "Would write");
        QCOMPARE(program.entries(), QStringList{"m"});

        const auto weight = [&] {
            return readSafetensors(program / "out/model.safetensors").at("fc.weight");
        };
        VERIFY_CONTAINS(program.run("dequantize m -o out").out, "1 of them dequantized to BF16");
        QCOMPARE(weight().as<std::uint16_t>(), (std::vector<std::uint16_t>{0x4040, 0x40C0, 0xC040, 0}));

        const Outcome refused = program.run("dequantize m -o out --dtype f32");
        QCOMPARE(refused.status, 3);
        VERIFY_CONTAINS(refused.err, "--force");
        QCOMPARE(weight().dtype, "BF16");

        QCOMPARE(program.run("dequantize m -o out --dtype F32 --force --quiet").out, "");
        QCOMPARE(weight().as<float>(), (std::vector<float>{3, 6, -3, 0}));
    }

    void formatsGivesThePublishedConstants()
    {
        const auto json = Program().run("formats --json").json();
        std::map<std::string, nlohmann::json> formats;
        for (const auto& format : json.at("formats"))
            formats[format.at("name")] = format;
        COMPARE_JSON(formats.at("e4m3").at("max_value"), 448);
        COMPARE_JSON(formats.at("e4m3").at("min_positive_normal"), 0.015625);
        COMPARE_JSON(formats.at("e4m3").at("mantissa_bits"), 3);
        COMPARE_JSON(formats.at("e5m2").at("exponent_bits"), 5);
        COMPARE_JSON(formats.at("e5m2").at("exponent_bias"), 15);
        QVERIFY(formats.at("int8").at("exponent_bias").is_null());
        VERIFY_CONTAINS(Program().run("formats").out, "nvfp4");
    }

    void whatHardwareListsCanBeUsed()
    {
        Program program;
        writeKnownModel(program / "m");
        const auto json = program.run("hardware --json").json();
        const auto& cpu = json.at("devices").at(0);
        COMPARE_JSON(cpu.at("kind"), "cpu");
        QCOMPARE(cpu.at("features").size(), 7U);
        QVERIFY(cpu.at("optimal_block_size") > 0);
        VERIFY_CONTAINS(program.run("hardware").out, cpu.at("name").get<std::string>().c_str());
        for (const std::string scheme : cpu.at("performance_ranking"))
            QCOMPARE(program.run(("analyze m --scheme " + scheme).c_str()).status, 0);
        for (const std::string target : json.at("simd_targets"))
            COMPARE_JSON(program.run(("analyze m --json --simd " + target).c_str()).json().at("backend"),
                         "cpu/" + target);
    }

    void guiStartsItsNeighbourWithTheSameWords()
    {
        Program program;
        fs::copy_file(program.executable.toStdString(), program / "quantloupe");
        program.executable = "./quantloupe";
        program.setPrelude("PATH=/absent");
        const Outcome missing = program.run("gui");
        QCOMPARE(missing.status, 3);
        VERIFY_CONTAINS(missing.err, "quantloupe-gui is missing");

        writeFile(program / "quantloupe-gui", "#!/bin/sh\nprintf '<%s>' \"$@\"\nexit 7\n");
        fs::permissions(program / "quantloupe-gui", fs::perms::owner_all);
        const Outcome started = program.run("gui \"a b\" --view hardware --help");
        QCOMPARE(started.status, 7);
        QCOMPARE(started.out, "<a b><--view><hardware><--help>");
    }
};

QUANTLOUPE_SUITE(CommandsTest)

} // namespace quantloupe::test

#include "commands_test.moc"
