#include "core/report/fit_maps.h"

#include "core/report/report_file.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

namespace quantloupe::test {
namespace {

/// One cell for each element.
PooledMap evenMap(PooledMap::Kind kind, Extent extent, float value)
{
    return {"w", 0, kind, "", extent, {1, 1}, {1, 1}, std::vector(extent.area(), value)};
}

} // namespace

class FitMapsTest : public QObject {
    Q_OBJECT

private slots:
    void aCoarserCellHoldsTheWorstOfItsTiles()
    {
        std::vector maps{evenMap(PooledMap::Kind::Scale, {31, 3}, 1),
                         evenMap(PooledMap::Kind::Sqnr, {31, 3}, 1)};
        for (PooledMap& map : maps) {
            map.values[0] = std::numeric_limits<float>::infinity();
            map.values[1] = map.values[2] = map.values[5] = std::numeric_limits<float>::quiet_NaN();
            map.values[6] = -5;
            map.values[10] = 7;
            map.values[92] = 3;
        }
        const std::vector<PooledMap> fitted = fitMaps(maps, 1000);
        QCOMPARE(fitted.size(), 2U);
        for (const PooledMap& map : fitted) {
            QCOMPARE(map.pool, (Extent{2, 1}));
            QCOMPARE(map.values.size(), 48U);
            QVERIFY(std::isinf(map.values[0]) && std::isnan(map.values[2]));
            QCOMPARE(map.values[1], 1.0F);
            QCOMPARE(map.values[3], -5.0F);
            QCOMPARE(map.values[4], map.kind == PooledMap::Kind::Scale ? 7.0F : 1.0F);
            QCOMPARE(map.values[47], 3.0F);
        }
    }

    void theFirstStayWhereAllCannot()
    {
        std::vector maps(100, evenMap(PooledMap::Kind::Scale, {128, 128}, 1));
        maps.front().tensor = "first";
        const std::vector<PooledMap> fitted = fitMaps(maps, 50'000);
        QCOMPARE(fitted.size(), 3U);
        QCOMPARE(fitted.front().tensor, "first");
        QCOMPARE(fitted.front().cells(), (Extent{64, 64}));
    }

    void aWebPageOfManySavedMapsStaysSmall()
    {
        PooledMap map = evenMap(PooledMap::Kind::Scale, {256, 256}, 0);
        std::ranges::generate(
            map.values, [random = std::minstd_rand()]() mutable { return static_cast<float>(random()); });
        const Scratch folder;
        writeReport({.result = CheckResult{}, .maps = std::vector(256, map)}, {folder / "r.html"});
        QVERIFY(fs::file_size(folder / "r.html") < 4'000'000);
    }
};

QUANTLOUPE_SUITE(FitMapsTest)

} // namespace quantloupe::test

#include "core/report/report.h"
#include "fit_maps_test.moc"
