#include "core/compute/backends.h"
#include "core/engine/dequantize.h"
#include "core/formats/dtype_traits.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>

using namespace quantloupe;

class FixturesTest : public QObject {
    Q_OBJECT

private slots:
    void dequantizeToTheExpectedValues_data()
    {
        QTest::addColumn<QString>("name");
        if (test::fixture("").empty())
            QSKIP("The reference checkpoints are not here.");
        for (const auto& entry : std::filesystem::directory_iterator(test::fixture(""))) {
            const QString name = entry.path().filename().c_str();
            if (name.startsWith("fp8-") || name.startsWith("safetensors-") || name.startsWith("source-"))
                QTest::newRow(qPrintable(name)) << name;
        }
    }

    void dequantizeToTheExpectedValues()
    {
        QFETCH(QString, name);
        const auto fixture = test::fixture(name.toStdString());
        const auto checkpoint = Checkpoint::open(fixture / "checkpoint");
        QVERIFY(checkpoint->findings.empty());
        const test::Scratch folder;
        dequantize(*checkpoint, {folder / "out", DType::F32}, {openBackend({"cpu"})});

        const auto written = test::readSafetensors(folder / "out/model.safetensors");
        const auto expected = test::readSafetensors(fixture / "expected.safetensors");
        QCOMPARE(written.size(), expected.size());
        for (const auto& [tensor, truth] : expected) {
            QVERIFY2(written.contains(tensor), tensor.c_str());
            const test::RawTensor& found = written.at(tensor);
            QCOMPARE(found.shape, truth.shape);
            const DType dtype = dtypeFromName(found.dtype).value_or(DType::C64);
            QVERIFY(dtype == DType::F32 || !isFloat(dtype));
            std::vector<float> values(elementCount(found.shape));
            widenScalar(dtype, std::as_bytes(std::span(found.bytes)).data(), values.size(), values.data());
            const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
            QVERIFY2(std::ranges::equal(values, truth.as<float>(), same), tensor.c_str());
        }
    }
};

QUANTLOUPE_SUITE(FixturesTest)
#include "fixtures_test.moc"
