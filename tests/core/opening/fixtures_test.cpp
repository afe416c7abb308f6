#include "core/base/file_tree.h"
#include "core/compute/backends.h"
#include "core/formats/dtype_traits.h"
#include "core/opening/file_names.h"
#include "core/writing/dequantize.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

using namespace quantloupe;

namespace {

test::RawTensor withLastAxesSwapped(const test::RawTensor& stack)
{
    const std::vector<float> values = stack.as<float>();
    const std::int64_t rows = stack.shape[1];
    const std::int64_t cols = stack.shape[2];
    std::vector<float> swapped(values.size());
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
        swapped[(i / (rows * cols) * rows * cols) + (i % cols * rows) + (i / cols % rows)] = values[i];
    return test::floatTensor(stack.name, {stack.shape[0], cols, rows}, swapped);
}

Rect randomRect(const TensorInfo& tensor, std::mt19937& random)
{
    const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
    const Extent matrix = tensor.storedExtent();
    const std::int64_t row = below(matrix.rows);
    const std::int64_t col = below(matrix.cols);
    return {below(tensor.matrices()), row, col, 1 + below(matrix.rows - row), 1 + below(matrix.cols - col)};
}

} // namespace

class FixturesTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<QString>("path");
        const fs::path samples = QT_TESTCASE_SOURCEDIR "/opening/samples";
        for (const fs::path& folder : {samples, test::fixture("")}) {
            for (const auto& entry : folderEntries(folder)) {
                if (entryKindOf(entry) == EntryKind::Folder)
                    QTest::addRow("%s%s", folder == samples ? "sample " : "", entry.filename().c_str())
                        << QString(entry.c_str());
            }
        }
        if (test::fixture("").empty())
            QTest::newRow("reference checkpoints") << QString();
    }

    void init()
    {
        QFETCH_GLOBAL(QString, path);
        if (path.isEmpty())
            QSKIP("The reference checkpoints are not here.");
    }

    void dequantizeToTheExpectedValues()
    {
        QFETCH_GLOBAL(QString, path);
        const fs::path fixture = path.toStdString();
        const auto checkpoint = Checkpoint::open(fixture / "checkpoint");
        QVERIFY(checkpoint->findings.empty());
        const test::Scratch folder;
        dequantize(*checkpoint, {{folder / "out"}, DType::F32}, {openBackend({"cpu"})});

        const auto written = test::readSafetensors(folder / "out/model.safetensors");
        const auto expected = test::readSafetensors(fixture / "expected.safetensors");
        QCOMPARE(written.size(), expected.size());
        for (auto [tensor, truth] : expected) {
            if (path.endsWith("gpt-oss-mxfp4") && checkpoint->find(tensor)->info().quantized)
                truth = withLastAxesSwapped(truth);
            QVERIFY2(written.contains(tensor), tensor.c_str());
            const test::RawTensor& found = written.at(tensor);
            QCOMPARE(found.shape, truth.shape);
            const DType dtype = dtypeFromName(found.dtype).value_or(DType::C64);
            QVERIFY(dtype == DType::F32 || !isFloat(dtype));
            std::vector<float> values(elementCount(found.shape));
            widenScalar(dtype, std::as_bytes(std::span(found.bytes)).data(), values.size(), values.data());
            QVERIFY2(std::ranges::equal(values, truth.as<float>(), test::sameValue), tensor.c_str());
        }
    }

    void anyRectangleDecodesToTheExpectedValues()
    {
        QFETCH_GLOBAL(QString, path);
        const fs::path fixture = path.toStdString();
        const auto checkpoint = Checkpoint::open(fixture / "checkpoint");
        const auto expected = test::readSafetensors(fixture / "expected.safetensors");
        std::mt19937 random(1);
        DecodeContext context;
        for (const auto& tensor : checkpoint->tensors) {
            const TensorInfo& info = tensor->info();
            const std::vector<float> truth = expected.at(info.name).as<float>();
            const Extent matrix = info.storedExtent();
            for (int round = 0; round < 20 && !truth.empty(); ++round) {
                const Rect rect = randomRect(info, random);
                std::vector<float> values(rect.area());
                tensor->decode(rect, values.data(), context);
                for (std::int64_t row = 0; row < rect.rows; ++row) {
                    const float* wanted =
                        &truth[(rect.matrix * matrix.area()) + ((rect.row + row) * matrix.cols) + rect.col];
                    QVERIFY2(
                        std::equal(wanted, wanted + rect.cols, &values[row * rect.cols], test::sameValue),
                        info.name.c_str());
                }
            }
        }
    }
};

QUANTLOUPE_SUITE(FixturesTest)
#include "fixtures_test.moc"
