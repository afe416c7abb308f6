#include "core/engine/maps.h"

#include "core/compute/backends.h"
#include "core/engine/checkpoint.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

namespace quantloupe::test {

class MapsTest : public QObject {
    Q_OBJECT

    const Tensor& open(const std::vector<RawTensor>& tensors)
    {
        writeFile(m_scratch / "model.safetensors", safetensorsBytes(tensors));
        m_checkpoint = Checkpoint::open(m_scratch / "model.safetensors");
        return *m_checkpoint->tensors.front();
    }

    Scratch m_scratch;
    std::shared_ptr<const Checkpoint> m_checkpoint;
    Execution m_execution{.backend = openBackend()};

private slots:
    void oneOutlierShowsAtEverySize()
    {
        std::mt19937 random(1);
        const auto upTo = [&](std::int64_t most) { return static_cast<std::int64_t>(random() % most) + 1; };
        for (int trial = 0; trial < 300; ++trial) {
            const Extent matrix{upTo(300), upTo(300)};
            const Extent limit{upTo(40), upTo(40)};
            const Extent pixels{upTo(50), upTo(50)};
            TileMap map(matrix, {upTo(9), upTo(9)}, Rect::whole(matrix), limit);
            QVERIFY(map.cells().rows <= limit.rows && map.cells().cols <= limit.cols);
            for (std::int64_t at = 0; at < map.tiles().area(); ++at)
                map.add(at / map.tiles().cols, at % map.tiles().cols, 1);
            // The last element half the time: its tile and cell are the smallest.
            const Rect element = trial % 2 == 0 ? Rect{0, matrix.rows - 1, matrix.cols - 1, 1, 1}
                                                : Rect{0, upTo(matrix.rows) - 1, upTo(matrix.cols) - 1, 1, 1};
            map.add(element.row / map.tile().rows, element.col / map.tile().cols, -50);

            const std::vector<MapCell> raster = map.rasterize(map.elements(), pixels);
            const std::int64_t row = element.row * pixels.rows / matrix.rows;
            const std::int64_t col = element.col * pixels.cols / matrix.cols;
            QCOMPARE(raster[(row * pixels.cols) + col].worst(map.rule()), -50.0F);
            QCOMPARE(map.peak()->intersected(element), element);
        }
    }

    void pixelsDoNotBleedAcrossAlignedTiles()
    {
        TileMap map({1, 4}, {1, 2}, Rect::whole({1, 4}), {8, 8});
        map.add(0, 0, 3);
        map.add(0, 1, NAN);
        const MapCell three{3, 3, false};
        const MapCell broken{.nonfinite = true};
        QVERIFY(map.rasterize(map.elements(), {1, 4}) == (std::vector{three, three, broken, broken}));
    }

    void schemeScalesAreAmaxOverTop()
    {
        const Extent matrix{130, 300};
        const std::vector<float> values = gaussian(matrix.area(), 2);
        const Tensor& tensor = open({floatTensor("w", {matrix.rows, matrix.cols}, values)});
        for (const auto& [text, top] : {std::pair{"fp8", 448.0F},
                                        {"int8:channel", 127.0F},
                                        {"int4:group32", 7.0F},
                                        {"int8:tensor", 127.0F}}) {
            for (const Extent limit : {Extent{1024, 1024}, Extent{7, 2}}) {
                const TileMap map =
                    schemeScaleMap(tensor, parseScheme(text), {Rect::whole(matrix), limit}, m_execution);
                std::vector<float> amax(map.cells().area());
                for (std::int64_t at = 0; at < matrix.area(); ++at) {
                    const std::int64_t row = at / matrix.cols / map.tile().rows / map.pool().rows;
                    const std::int64_t col = at % matrix.cols / map.tile().cols / map.pool().cols;
                    float& most = amax[(row * map.cells().cols) + col];
                    most = std::max(most, std::abs(values[at]));
                }
                for (std::int64_t at = 0; at < map.cells().area(); ++at)
                    QCOMPARE(map.cell(at / map.cells().cols, at % map.cells().cols).most, amax[at] / top);
            }
        }
    }

    void aWindowMapsOnlyItsTiles()
    {
        std::vector<float> values(64 * 64, 7);
        values[0] = 700;
        values[(40 * 64) + 50] = 70;
        const Tensor& tensor = open({floatTensor("w", {64, 64}, values)});
        const Scheme scheme = parseScheme("int4:block16x16");
        const TileMap map = schemeScaleMap(tensor, scheme, {{0, 20, 40, 21, 20}}, m_execution);
        QCOMPARE(map.elements(), (Rect{0, 16, 32, 32, 32}));
        QCOMPARE(map.overall().most, 10.0F);
        QCOMPARE(map.peak(), (Rect{0, 32, 48, 16, 16}));
        VERIFY_CONTAINS(refusal(Error::Kind::Usage,
                                [&] { schemeScaleMap(tensor, scheme, {{0, 60, 0, 5, 5}}, m_execution); }),
                        "within w");
    }

    void zeroAndNonfiniteTilesAreMarked()
    {
        const Tensor& tensor = open({floatTensor("w", {3, 2}, {0, 0, 0.127F, 0, 0.254F, NAN})});
        const MapRequest request{.window = Rect::whole({3, 2}), .flagNonfiniteValues = true};
        const TileMap map = schemeScaleMap(tensor, parseScheme("int8:channel"), request, m_execution);
        QVERIFY(!map.cell(0, 0).hasValue());
        QVERIFY(!map.cell(1, 0).nonfinite);
        QVERIFY(map.cell(2, 0).nonfinite);
        QCOMPARE(map.overall().most, 0.002F);
    }

    void storedScalesAreThoseInTheFile()
    {
        const Tensor& tensor = open({{"a.weight", "F8_E4M3", {130, 260}, std::string(130 * 260, '\x38')},
                                     floatTensor("a.weight_scale_inv", {2, 3}, {1, 2, 3, 4, INFINITY, 6})});
        const TileMap map = storedScaleMap(tensor, {Rect::whole({130, 260})}, m_execution);
        QCOMPARE(map.cells(), (Extent{2, 3}));
        QCOMPARE(map.cell(0, 1).most, 2.0F);
        QCOMPARE(map.cell(1, 0).most, 4.0F);
        QVERIFY(map.cell(1, 1).nonfinite);
        QCOMPARE(map.peak(), (Rect{0, 128, 256, 2, 4}));
    }
};

} // namespace quantloupe::test

using quantloupe::test::MapsTest;
QUANTLOUPE_SUITE(MapsTest)
#include "maps_test.moc"
