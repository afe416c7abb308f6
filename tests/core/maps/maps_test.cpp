#include "core/maps/maps.h"

#include "core/analysis/analyze.h"
#include "core/compute/backends.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <numeric>
#include <random>

namespace quantloupe::test {

/// Inputs are rows, each element has a scale of its own, and every other scale is negative.
class ScatteredTensor final : public Tensor, Planes {
public:
    ScatteredTensor() : Tensor({.name = "w", .shape = {5, 3}, .quantized = true, .inputsFirst = true}) {}

    void decode(const Rect& rect, float* out, DecodeContext& /*context*/) const override
    {
        fill(rect, out, [](int at) { return scaleAt(at) * static_cast<float>(at - 8); });
    }
    const Planes* planes() const override { return this; }
    Extent tile() const override { return {1, 1}; }
    int codeBits() const override { return 4; }
    void readScales(const Rect& tiles, float* out) const override { fill(tiles, out, scaleAt); }
    void readCodes(const Rect& rect, std::uint8_t* out) const override
    {
        fill(rect, out, [](int at) { return static_cast<std::uint8_t>(at); });
    }

private:
    static float scaleAt(int at) { return static_cast<float>(at % 2 == 0 ? -at - 1 : at + 1); }

    template <typename Value, typename ValueAt>
    static void fill(const Rect& rect, Value* out, const ValueAt& valueAt)
    {
        for (std::int64_t row = rect.row; row < rect.endRow(); ++row)
            for (std::int64_t col = rect.col; col < rect.endCol(); ++col)
                *out++ = valueAt(static_cast<int>((row * 3) + col));
    }
};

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
        for (int tried = 0; tried < 300; ++tried) {
            const Extent matrix{upTo(300), upTo(300)};
            const Extent limit{upTo(40), upTo(40)};
            const Extent pixels{upTo(50), upTo(50)};
            TileMap map(matrix, {upTo(9), upTo(9)}, Rect::whole(matrix), limit);
            QVERIFY(map.cells().rows <= limit.rows && map.cells().cols <= limit.cols);
            for (std::int64_t at = 0; at < map.tiles().area(); ++at)
                map.add(at / map.tiles().cols, at % map.tiles().cols, 1);
            // The last element half the time: its tile and cell are the smallest.
            const Rect element = tried % 2 == 0 ? Rect{0, matrix.rows - 1, matrix.cols - 1, 1, 1}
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

    void aCopyTakesItsOriginalsFromAnotherTensor()
    {
        // Pieces end inside tiles, and the tiles at both edges are smaller.
        const Extent matrix{530, 601};
        const std::vector<float> original = gaussian(matrix.area(), 7);
        std::vector<float> copy = gaussian(matrix.area(), 8, 0.01F);
        std::ranges::transform(copy, original, copy.begin(), std::plus());
        copy[(100 * matrix.cols) + 200] = NAN;
        const Tensor& tensor = open({floatTensor("copy", {matrix.rows, matrix.cols}, copy),
                                     floatTensor("original", {matrix.rows, matrix.cols}, original),
                                     floatTensor("small", {2, 2}, {1, 2, 3, 4})});
        const ElementSource source{.tensor = &tensor, .original = m_checkpoint->find("original")};
        const MapRequest whole{Rect::whole(matrix)};
        const TileMap sqnr = elementSqnrMap(source, whole, m_execution);
        const TileMap errors = elementMap(source, Quantity::Error, whole, m_execution);
        std::vector<TileError> sums(sqnr.cells().area());
        for (std::int64_t at = 0; at < matrix.area(); ++at) {
            if (std::isnan(copy[at]))
                continue;
            QCOMPARE(errors.cell(at / matrix.cols, at % matrix.cols).most, copy[at] - original[at]);
            TileError& sum = sums[(at / matrix.cols / 16 * sqnr.cells().cols) + (at % matrix.cols / 16)];
            sum.signal += std::pow(original[at], 2.0);
            sum.noise += std::pow(copy[at] - original[at], 2.0);
        }
        for (std::int64_t at = 0; at < std::ssize(sums); ++at)
            QCOMPARE(sqnr.cell(at / sqnr.cells().cols, at % sqnr.cells().cols).least,
                     static_cast<float>(10 * std::log10(sums[at].signal / sums[at].noise)));
        QCOMPARE(sqnr.worstTile(), (Rect{0, 96, 192, 16, 16}));
        QVERIFY(measureDistributions(source, whole.window, {-9, 9}, m_execution).codes.counts.empty());

        const ElementSource unlike{.tensor = &tensor, .original = m_checkpoint->find("small")};
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { elementSqnrMap(unlike, whole, m_execution); }),
                        "its original [2, 2]");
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

    void elementsAddUpToTheAnalysis()
    {
        const Extent matrix{70, 200};
        const Rect whole = Rect::whole(matrix);
        const Rect window{0, 33, 61, 9, 75};
        const std::vector<float> values = gaussian(matrix.area(), 3);
        const Tensor& tensor = open({floatTensor("w", {matrix.rows, matrix.cols}, values)});
        for (const Scheme& scheme :
             parseSchemes("fp8,mxfp4,nvfp4,nf4,q4_0,q8_0,int4:group32:asym,int8:tensor:full")) {
            const ElementSource source{&tensor, scheme};
            const std::vector<Element> all = readElements(source, whole, m_execution);
            ErrorStats errors;
            for (const Element& element : all)
                errors.add(values[(element.row * matrix.cols) + element.col], element.decoded);
            const ErrorStats expected = analyzeTensor(tensor, {&scheme, 1}, m_execution).results[0].errors;
            QCOMPARE(errors.flushed, expected.flushed);
            QVERIFY(std::abs((errors.noise / expected.noise) - 1) < 1e-5);

            const TileMap map = elementMap(source, Quantity::Error, {window}, m_execution);
            for (const Element& element : readElements(source, window, m_execution)) {
                const Element& same = all[(element.row * matrix.cols) + element.col];
                QVERIFY(element.code == same.code && element.scale == same.scale);
                QCOMPARE(map.cell(element.row - window.row, element.col - window.col).most,
                         same.decoded - same.original);
            }
            const Distributions found = measureDistributions(source, whole, {-6, 6}, m_execution);
            QCOMPARE(std::reduce(found.codes.counts.begin(), found.codes.counts.end()), all.size());
            QCOMPARE(found.decodedToZero, expected.flushed);
        }
    }

    void tileSqnrPoolsToTheLowest()
    {
        // With a scale of 1, the rows lose 1/4, nothing and 1/2.
        const Tensor& tensor = open({floatTensor("w", {3, 2}, {7, 1.25F, 7, 1, 7, 0.5F})});
        const TileMap map =
            tileSqnrMap(tensor, parseScheme("int4:channel"), {Rect::whole({3, 2})}, m_execution);
        QCOMPARE(map.cell(0, 0).least, 10 * std::log10(50.5625F * 16));
        QVERIFY(!map.cell(1, 0).hasValue());
        QCOMPARE(map.overall().worst(map.rule()), 10 * std::log10(49.25F * 4));
        QCOMPARE(map.worstTile(), (Rect{0, 2, 0, 1, 2}));
    }

    void aTileOfManyPanelsHasOneSqnrAndKeepsItsOutlier()
    {
        const Extent matrix{2100, 2100};
        std::vector<float> values = gaussian(matrix.area(), 4);
        values[(2099 * 2100) + 1234] = -40;
        const Tensor& tensor = open({floatTensor("w", {matrix.rows, matrix.cols}, values)});
        const Scheme scheme = parseScheme("int8:tensor");
        const MapRequest request{Rect::whole(matrix), {3, 3}};
        const MapCell sqnr = tileSqnrMap(tensor, scheme, request, m_execution).overall();
        QCOMPARE(sqnr.least, sqnr.most);
        // Errors are uniform over a step of 40/127.
        QVERIFY(std::abs(sqnr.least - (10 * std::log10(12 * 127.0 * 127 / 1600))) < 0.05);
        const TileMap map = elementMap({&tensor, scheme}, Quantity::Original, request, m_execution);
        QCOMPARE(map.cell(2, 1).worst(map.rule()), -40.0F);
        QCOMPARE(map.worstTile(), (Rect{0, 2099, 1234, 1, 1}));
    }

    void histogramsCountAndBrushesFind()
    {
        const Tensor& tensor = open({floatTensor("w", {2, 3}, {7, 0, 0.25F, -7, 2.5F, NAN})});
        const ElementSource source{&tensor, parseScheme("int4:channel")};
        const Rect whole = Rect::whole({2, 3});
        const Distributions found = measureDistributions(source, whole, {-7, 7}, m_execution);
        QCOMPARE(found.codes.counts,
                 (std::vector<std::uint64_t>{1, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0, 0, 0, 0, 1}));
        QCOMPARE(found.zeroPlace, 7);
        QCOMPARE(found.saturated, 2U);
        QCOMPARE(found.zeroValues, 1U);
        QCOMPARE(found.values.counts[std::ranges::find(found.values.edges, 2.5) - found.values.edges.begin()],
                 1U);

        const Matches matches =
            findMatches(source, {Brush::Axis::AbsError, 0.5, 1}, {1, 3}, {whole}, m_execution);
        QCOMPARE(matches.elements, 1U);
        QVERIFY(!matches.tiles.cell(0, 0).hasValue() && matches.tiles.cell(1, 0).hasValue());
        QVERIFY(std::isnan(worstElement(source, Quantity::Original, whole, m_execution).original));
    }

    void scatteredAndNegativeScales()
    {
        const ScatteredTensor tensor;
        const Rect whole = Rect::whole({3, 5});
        const TileMap map = storedScaleMap(tensor, {whole}, m_execution);
        QCOMPARE(map.cell(0, 2).most, 7.0F);
        QCOMPARE(map.worstTile(), (Rect{0, 2, 4, 1, 1}));
        const Element element = readElements({&tensor}, {0, 1, 3, 2, 2}, m_execution).front();
        QCOMPARE(element.code, 10);
        QCOMPARE(element.scale, -11.0F);
        QCOMPARE(element.decoded, -22.0F);
        QCOMPARE(measureDistributions({&tensor}, whole, {-90, 90}, m_execution).zeroPlace, 8);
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
