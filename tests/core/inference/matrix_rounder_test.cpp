// Rounding activations with the vector kernels, against one element at a time.

#include "core/compute/backends.h"
#include "core/inference/matrix_rounder.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <limits>

namespace quantloupe::test {
namespace {

/// A window, by the scalar arithmetic that defines the schemes.
void roundEachElement(const Scheme& scheme, MatrixView window)
{
    const auto tileOf = [&](std::int64_t row, std::int64_t col) {
        return scheme.flattened
                   ? std::pair<std::int64_t, std::int64_t>(0, ((row * window.cols) + col) / scheme.tile.cols)
                   : std::pair(row / scheme.tile.rows, col / scheme.tile.cols);
    };
    Range whole;
    std::map<std::pair<std::int64_t, std::int64_t>, Range> ranges;
    for (std::int64_t row = 0; row < window.rows; ++row) {
        for (std::int64_t col = 0; col < window.cols; ++col) {
            whole.include(window.row(row)[col]);
            ranges[tileOf(row, col)].include(window.row(row)[col]);
        }
    }
    for (std::int64_t row = 0; row < window.rows; ++row) {
        for (std::int64_t col = 0; col < window.cols; ++col) {
            const TileScale scale = tileScale(scheme.recipe, ranges[tileOf(row, col)], whole);
            float& value = window.row(row)[col];
            if (std::isfinite(value))
                value = decodeValue(scheme.recipe, scale, encodeValue(scheme.recipe, scale, value));
        }
    }
}

Execution executionOnCpu(int threads)
{
    return {.backend = openBackend({.device = "cpu"}), .threads = threads};
}

std::pair<std::vector<float>, ClippingCount> roundedStatically(const char* scheme, StaticScale scale,
                                                               std::vector<float> row)
{
    const ClippingCount count = MatrixRounder().roundStatic(
        parseScheme(scheme), scale, {row.data(), 1, std::ssize(row), std::ssize(row)}, executionOnCpu(1));
    return {row, count};
}

} // namespace

class MatrixRounderTest : public QObject {
    Q_OBJECT

private slots:
    void eachWindowIsRoundedAlone_data()
    {
        QTest::addColumn<QString>("text");
        for (const char* text :
             {"e4m3:tensor", "e4m3:channel", "e4m3:group128:pow2", "e5m2:unscaled", "e4m3:block16x128",
              "int8:channel:asym", "int4:group32:full", "nvfp4", "mxfp4", "nf4", "q8_0", "q4_0"})
            QTest::newRow(text) << text;
    }

    void eachWindowIsRoundedAlone()
    {
        QFETCH(QString, text);
        const Scheme scheme = parseScheme(text.toStdString());
        // A window is several pieces, the last window is short, and no group divides a row.
        constexpr std::int64_t rows = 100;
        constexpr std::int64_t context = 70;
        constexpr std::int64_t cols = 520;
        constexpr std::int64_t stride = cols + 3;
        std::vector<float> input = gaussian(rows * stride, 7);
        input[(68 * stride) + 5] = 300;
        input[9] = std::numeric_limits<float>::quiet_NaN();
        input[(80 * stride) + 519] = -std::numeric_limits<float>::infinity();

        std::vector<float> expected = input;
        const MatrixView all{expected.data(), rows, cols, stride};
        roundEachElement(scheme, all.rowRange(0, context));
        roundEachElement(scheme, all.rowRange(context, rows - context));
        for (const int threads : {1, 3}) {
            std::vector<float> actual = input;
            MatrixRounder().round(scheme, {actual.data(), rows, cols, stride}, context,
                                  executionOnCpu(threads));
            QVERIFY(std::ranges::equal(actual, expected, sameValue));
        }
    }

    void staticFp8SaturatesAndCounts()
    {
        const float infinity = std::numeric_limits<float>::infinity();
        const auto [row, count] =
            roundedStatically("e4m3:tensor", {0.5F}, {1.03F, 8.7F, 224, -1000, infinity});
        QCOMPARE(row, (std::vector<float>{1, 9, 224, -224, infinity}));
        QCOMPARE(count.limit, 224.0);
        QCOMPARE(count.largest, 1000.0);
        QCOMPARE(count.clipped, 1);
        QCOMPARE(count.values, 4);
        QCOMPARE(roundedStatically("e5m2:tensor", {2}, {8.7F, 1e6F}).first, (std::vector<float>{8, 114688}));
    }

    void staticIntegersUseAllCodes()
    {
        QCOMPARE(roundedStatically("int8:tensor", {2}, {3.2F, -900, 900}).first,
                 (std::vector<float>{4, -256, 254}));
        const auto [row, count] = roundedStatically("int8:tensor:asym", {2, -100}, {3.2F, -57, 400, 900});
        QCOMPARE(row, (std::vector<float>{4, -56, 400, 454}));
        QCOMPARE(count.clipped, 2);
    }

    void nvfp4KeepsItsStaticGlobalScale()
    {
        // The first group's scale is 13 / 6 / 0.25, which E4M3 holds as 9. The second's stops at 448.
        std::vector<float> input(32);
        input[0] = 13;
        input[1] = -4;
        input[16] = 1000;
        input[17] = 100;
        std::vector<float> expected(32);
        expected[0] = 6 * 2.25F;
        expected[1] = -2 * 2.25F;
        expected[16] = 6 * 112;
        expected[17] = 112;
        const auto [row, count] = roundedStatically("nvfp4", {0.25F}, input);
        QCOMPARE(row, expected);
        QCOMPARE(count.limit, 672.0);
        QCOMPARE(count.clipped, 1);
    }
};

QUANTLOUPE_SUITE(MatrixRounderTest)

} // namespace quantloupe::test

#include "matrix_rounder_test.moc"
