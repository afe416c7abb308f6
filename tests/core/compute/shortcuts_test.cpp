// The vector kernels' shortcuts must give what the scalar reference gives.

#include "core/base/transpose_bytes.h"
#include "core/compute/cpu_kernels.h"
#include "core/formats/scheme.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>

using namespace quantloupe;
using namespace quantloupe::test;

class ShortcutsTest : public QObject {
    Q_OBJECT

    struct Rounded {
        std::vector<float> scalesAndZeros;
        ErrorStats errors;
    };

    static Rounded roundWith(const CpuKernels& kernels, const Panel& panel, const char* text)
    {
        const Scheme scheme = parseScheme(text);
        const Extent tile = scheme.tile.clippedTo(panel.extent);
        std::vector<TileScale> scales(panel.extent.inTiles(tile).area());
        Rounded rounded;
        kernels.quantize(
            {.panel = panel, .tiling = {scheme.recipe, tile}, .scales = scales, .errors = &rounded.errors});
        for (const TileScale& scale : scales)
            rounded.scalesAndZeros.insert(rounded.scalesAndZeros.end(), {scale.scale, scale.zero});
        return rounded;
    }

    static void compareWithReference(const Panel& panel, const char* scheme)
    {
        const Rounded truth = roundWith(referenceKernels(), panel, scheme);
        for (const VectorTarget& target : vectorTargets()) {
            if (target.kernels == nullptr)
                continue;
            const Rounded found = roundWith(*target.kernels, panel, scheme);
            QVERIFY2(found.scalesAndZeros == truth.scalesAndZeros, scheme);
            QVERIFY2(found.errors.octaves == truth.errors.octaves, scheme);
            QCOMPARE(found.errors.flushed, truth.errors.flushed);
            QVERIFY2(std::abs(found.errors.noise - truth.errors.noise) <= 1e-5 * truth.errors.noise, scheme);
            QCOMPARE(static_cast<float>(found.errors.maxAbsError),
                     static_cast<float>(truth.errors.maxAbsError));
            for (const auto sum : {&ErrorStats::signal, &ErrorStats::product, &ErrorStats::decodedEnergy})
                QVERIFY2(std::abs(found.errors.*sum - truth.errors.*sum) <= 1e-6 * truth.errors.signal,
                         scheme);
        }
    }

    /// With room for the vectors that kernels load past the end.
    static std::vector<float> padded(std::vector<float> values)
    {
        values.resize(values.size() + panelAlignment);
        return values;
    }

    static Panel panelOver(const std::vector<float>& values, Extent extent)
    {
        return {.data = std::as_bytes(std::span(values)).data(), .extent = extent};
    }

private slots:
    /// Rows take turns: plain, of few distinct values so that candidates tie, of one sign, and tiny.
    void screeningChoosesTheScalesOfTheExactSearch()
    {
        constexpr Extent extent{256, 200};
        std::vector<float> values = padded(gaussian(extent.area(), 1));
        for (std::int64_t index = 0; index < extent.area(); ++index) {
            const float value = values[index];
            values[index] = std::array{value, std::round(2 * value), std::abs(value), value * 0x1p-42F}.at(
                index / extent.cols % 4);
        }
        std::vector<float> colWeights = padded(gaussian(extent.cols, 2, 6));
        std::ranges::transform(colWeights, colWeights.begin(),
                               [](float power) { return power < -6 ? 0 : std::exp2(power); });
        std::vector<float> rowWeights(extent.rows, 0.3F);
        rowWeights[4] = 0;
        Panel weighted = panelOver(values, extent);
        weighted.rowWeights = rowWeights.data();
        weighted.colWeights = colWeights.data();
        for (const char* scheme :
             {"int2:group32:search", "int4:group32:asym:search:scale=bf16",
              "int4:group64:full:search:scale=f16", "int5:group128:asym:search", "int8:channel:search"}) {
            compareWithReference(panelOver(values, extent), scheme);
            compareWithReference(weighted, scheme);
        }
    }

    /// Bands of rows take turns: plain, with outliers that push others below FP8's normal range, half zeros,
    /// on FP8's grid, and far smaller than the rest of the panel.
    void errorTablesGiveTheErrorsOfRounding()
    {
        constexpr Extent extent{80, 1100};
        const std::vector<float> values = gaussian(extent.area(), 4);
        std::vector<std::uint16_t> halves(extent.area() + panelAlignment);
        for (std::int64_t index = 0; index < extent.area(); ++index) {
            const float value = values[index];
            const std::array kinds{value, index % 997 == 0 ? 300 * value : value, std::max(value, 0.0F),
                                   index % 100 == 0 ? 7.0F : std::copysign(1.5F, value), value * 0x1p-70F};
            halves[index] = encodeBf16(kinds.at(index / extent.cols / 16));
        }
        const Panel panel{std::as_bytes(std::span(halves)).data(), DType::BF16, extent};
        for (const char* scheme : {"e4m3:block16x128", "e5m2:block16x256", "e4m3:channel", "e4m3fnuz:channel",
                                   "e4m3:block16x128:pow2", "e4m3:channel:scale=bf16", "e4m3:channel:search",
                                   "e4m3:tensor", "e4m3:unscaled"})
            compareWithReference(panel, scheme);
    }

    void narrowMatricesAreMeasuredAsAnyOther()
    {
        std::vector<float> values = padded(gaussian(9001, 3));
        values[5] = 0;
        for (const std::int64_t cols : {1, 3}) {
            for (const char* scheme :
                 {"fp8", "int8:channel", "int4:group128:asym", "int4:group32:search", "mxfp4", "q8_0"})
                compareWithReference(panelOver(values, {9001 / cols, cols}), scheme);
        }
    }

    void transposesElementsOfEveryWidth()
    {
        constexpr Extent extent{133, 70};
        std::mt19937 random(1); // NOLINT(cert-msc*): the test must be the same every time.
        for (const std::int64_t width : {1, 2, 4, 8}) {
            const std::int64_t inStride = (extent.cols * width) + 3;
            const std::int64_t outStride = (extent.rows * width) + 5;
            std::vector<std::byte> in(extent.rows * inStride);
            std::ranges::generate(in, [&] { return static_cast<std::byte>(random()); });
            std::vector<std::byte> expected(extent.cols * outStride);
            for (std::int64_t row = 0; row < extent.rows; ++row) {
                for (std::int64_t col = 0; col < extent.cols; ++col)
                    std::copy_n(&in[(row * inStride) + (col * width)], width,
                                &expected[(col * outStride) + (row * width)]);
            }
            std::vector<std::byte> out(expected.size());
            transposeBytes(width, extent, in.data(), inStride, out.data(), outStride);
            QVERIFY(out == expected);
        }
    }
};

QUANTLOUPE_SUITE(ShortcutsTest)
#include "shortcuts_test.moc"
