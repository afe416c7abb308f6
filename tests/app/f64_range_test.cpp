// F64 values that F32 cannot hold must not pass for 0 or infinity.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

constexpr const char* f64LayerName = "model.layers.0.mlp.down_proj.weight";

/// A layer of ordinary values, whose last row is multiplied by `factor`.
void writeF64Layer(const fs::path& folder, double factor)
{
    const std::vector<float> draws = gaussian(1024, 1);
    std::vector<double> values(draws.begin(), draws.end());
    for (double& value : std::span(values).last(128))
        value *= factor;
    writeFile(folder / "model.safetensors",
              safetensorsBytes({{f64LayerName, "F64", {8, 128}, bytesOf(values)}}));
}

} // namespace

class F64RangeTest : public QObject {
    Q_OBJECT

private slots:
    void valuesBeyondF32AreRefusedOrKeptWhole_data()
    {
        QTest::addColumn<double>("factor");
        QTest::addColumn<QString>("cause");
        QTest::newRow("rounds to 0") << 1e-60 << "too small for F32";
        QTest::newRow("rounds to a few bits") << 1e-44 << "too small for F32";
        QTest::newRow("rounds to infinity") << 1e60 << "too large for F32";
    }

    void valuesBeyondF32AreRefusedOrKeptWhole()
    {
        QFETCH(double, factor);
        QFETCH(QString, cause);
        Program program;
        writeF64Layer(program / "model", factor);
        writeF64Layer(program / "zeroed", 0);
        for (const char* line :
             {"analyze model", "compare model zeroed", "compare zeroed model", "plan model --bits 9",
              "quantize model --scheme int8:channel -o out", "dequantize model --dtype f32 -o out"}) {
            const Outcome outcome = program.run(line);
            QVERIFY2(outcome.status == 3, line);
            VERIFY_CONTAINS(outcome.err, cause);
            VERIFY_CONTAINS(outcome.err, f64LayerName);
            QVERIFY(!exists(program / "out"));
        }

        // These two never round.
        QCOMPARE(program.run("check model").status, 0);
        QCOMPARE(program.run("dequantize model -o out").status, 0);
        QVERIFY(readSafetensors(program / "out/model.safetensors").at(f64LayerName).bytes ==
                readSafetensors(program / "model/model.safetensors").at(f64LayerName).bytes);
    }

    void whatF32HoldsIsMeasured()
    {
        Program program;
        const std::vector values{0.1, 0.0, 0x1p-149, -0x3p-140, 3e38, std::nan(""), HUGE_VAL, 1.2e-38};
        writeFile(program / "model.safetensors", safetensorsBytes({{"w", "F64", {2, 4}, bytesOf(values)}}));
        const auto tensor =
            program.run("analyze model.safetensors --scheme int8:tensor --json").json().at("tensors").at(0);
        COMPARE_JSON(tensor.at("nonfinite"), 2);
        COMPARE_JSON(tensor.at("results").at(0).at("flushed"), 4);
    }
};

QUANTLOUPE_SUITE(F64RangeTest)

} // namespace quantloupe::test

#include "f64_range_test.moc"
