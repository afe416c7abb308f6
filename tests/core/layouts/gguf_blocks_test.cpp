#include "core/formats/codec.h"
#include "core/opening/checkpoint.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

using namespace quantloupe;

namespace {

/// One element, from the format's definition. Its value is scale * level + bias.
struct GgufElement {
    float scale;
    int code;
    float level;
    float bias = 0;
};

struct GgufFields {
    const std::uint8_t* bytes;

    float half(int at) const { return decodeF16(bytes[at] + (256 * bytes[at + 1])); }
    int bits(int at, int first, int count) const { return (bytes[at] >> first) & ((1 << count) - 1); }
    int nibble(int at, int i) const { return bits(at + (i % 16), 4 * (i / 16), 4); }
    int five(int at, int i) const { return nibble(at + 4, i) + (16 * bits(at + (i / 8), i % 8, 1)); }
    int two(int at, int i) const { return bits(at + (32 * (i / 128)) + (i % 32), 2 * (i / 32 % 4), 2); }
};

GgufElement uniformGgufElement(float scale, int code, int zero, float bias = 0)
{
    return {scale, code, static_cast<float>(code - zero), bias};
}

GgufElement nonLinearGgufElement(float scale, int code)
{
    constexpr std::array<float, 16> levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                           1,    13,   25,  38,  53,  69,  89,  113};
    return {scale, code, levels.at(code)};
}

GgufElement sixBitGgufElement(GgufFields b, int i, int qs, int fifth)
{
    const int j = i / 32;
    const int s = j < 4 ? b.bits(4 + j, 0, 6) : b.bits(8 + j, 0, 4) + (16 * b.bits(j, 6, 2));
    const int t = j < 4 ? b.bits(8 + j, 0, 6) : b.bits(8 + j, 4, 4) + (16 * b.bits(4 + j, 6, 2));
    const int q = b.bits(qs + (32 * (i / 64)) + (i % 32), 4 * (j % 2), 4) + (16 * fifth);
    return uniformGgufElement(b.half(0) * s, q, 0, -b.half(2) * t);
}

struct GgufDefinition {
    const char* layout;
    std::uint32_t id;
    int elements;
    int bytes;
    int run;
    int codeBits;
    GgufElement (*element)(GgufFields b, int i);
};

constexpr auto ggufDefinitions = std::to_array<GgufDefinition>({
    {"gguf-q4_0", 2, 32, 18, 32, 4,
     [](GgufFields b, int i) { return uniformGgufElement(b.half(0), b.nibble(2, i), 8); }},
    {"gguf-q4_1", 3, 32, 20, 32, 4,
     [](GgufFields b, int i) { return uniformGgufElement(b.half(0), b.nibble(4, i), 0, b.half(2)); }},
    {"gguf-q5_0", 6, 32, 22, 32, 5,
     [](GgufFields b, int i) { return uniformGgufElement(b.half(0), b.five(2, i), 16); }},
    {"gguf-q5_1", 7, 32, 24, 32, 5,
     [](GgufFields b, int i) { return uniformGgufElement(b.half(0), b.five(4, i), 0, b.half(2)); }},
    {"gguf-q8_0", 8, 32, 34, 32, 8,
     [](GgufFields b, int i) {
         return uniformGgufElement(b.half(0), b.bytes[2 + i], 256 * b.bits(2 + i, 7, 1));
     }},
    {"gguf-q2_k", 10, 256, 84, 16, 2,
     [](GgufFields b, int i) {
         return uniformGgufElement(b.half(80) * b.bits(i / 16, 0, 4), b.two(16, i), 0,
                                   -b.half(82) * b.bits(i / 16, 4, 4));
     }},
    {"gguf-q3_k", 11, 256, 110, 16, 3,
     [](GgufFields b, int i) {
         const int j = i / 16;
         const int s = b.bits(96 + (j % 8), 4 * (j / 8), 4) + (16 * b.bits(104 + (j % 4), 2 * (j / 4), 2));
         return uniformGgufElement(b.half(108) * (s - 32), b.two(32, i) + (4 * b.bits(i % 32, i / 32, 1)), 4);
     }},
    {"gguf-q4_k", 12, 256, 144, 32, 4, [](GgufFields b, int i) { return sixBitGgufElement(b, i, 16, 0); }},
    {"gguf-q5_k", 13, 256, 176, 32, 5,
     [](GgufFields b, int i) { return sixBitGgufElement(b, i, 48, b.bits(16 + (i % 32), i / 32, 1)); }},
    {"gguf-q6_k", 14, 256, 210, 16, 6,
     [](GgufFields b, int i) {
         const int t = i / 32 % 4;
         const int low = b.bits((64 * (i / 128)) + (32 * (t % 2)) + (i % 32), 4 * (t / 2), 4);
         const auto s = static_cast<std::int8_t>(b.bytes[192 + (i / 16)]);
         return uniformGgufElement(b.half(208) * s, low + (16 * b.two(128, i)), 32);
     }},
    {"gguf-iq4_nl", 20, 32, 18, 32, 4,
     [](GgufFields b, int i) { return nonLinearGgufElement(b.half(0), b.nibble(2, i)); }},
    {"gguf-iq4_xs", 23, 256, 136, 32, 4,
     [](GgufFields b, int i) {
         const int j = i / 32;
         const int s = b.bits(4 + (j / 2), 4 * (j % 2), 4) + (16 * b.bits(2 + (j / 4), 2 * (j % 4), 2));
         return nonLinearGgufElement(b.half(0) * (s - 32), b.nibble(8 + (16 * j), i % 32));
     }},
    {"gguf-mxfp4", 39, 32, 17, 32, 4,
     [](GgufFields b, int i) {
         constexpr std::array<float, 8> sizes{0, 0.5, 1, 1.5, 2, 3, 4, 6};
         const int code = b.nibble(1, i);
         return GgufElement{std::ldexp(1.0F, b.bytes[0] - 127), code,
                            code < 8 ? sizes.at(code) : -sizes.at(code - 8)};
     }},
});

std::shared_ptr<const Checkpoint> openGgufOf(const test::Scratch& folder, const test::GgufArray& tensor)
{
    test::writeFile(folder / "m.gguf", test::ggufBytes({}, {tensor}));
    return Checkpoint::open(folder / "m.gguf");
}

} // namespace

class GgufBlocksTest : public QObject {
    Q_OBJECT

private slots:
    void anyRectangleFollowsTheDefinition_data()
    {
        QTest::addColumn<int>("index");
        for (int index = 0; index < std::ssize(ggufDefinitions); ++index)
            QTest::newRow(ggufDefinitions.at(index).layout) << index;
    }

    void anyRectangleFollowsTheDefinition()
    {
        QFETCH(int, index);
        const GgufDefinition& type = ggufDefinitions.at(index);
        // Tall enough to be read in several strips.
        constexpr Extent matrix{600, 768};
        std::mt19937 random(index);
        const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
        std::vector<std::uint8_t> bytes(2 * matrix.area() / type.elements * type.bytes);
        // MXFP4's scale FF is tested apart.
        std::ranges::generate(bytes, [&] { return below(type.id == 39 ? 255 : 256); });
        const test::Scratch folder;
        const auto checkpoint = openGgufOf(
            folder, {"ffn_up_exps.weight", {2, matrix.rows, matrix.cols}, type.id, test::bytesOf(bytes)});
        const Tensor& tensor = *checkpoint->tensors.at(0);
        QCOMPARE(tensor.info().layout, type.layout);
        QCOMPARE(tensor.info().storedBytes, bytes.size());
        const Planes& planes = *tensor.planes();
        QCOMPARE(planes.tile(), Extent(1, type.run));
        QCOMPARE(planes.codeBits(), type.codeBits);

        std::vector rects{Rect::whole(matrix, 1)};
        while (rects.size() < 60) {
            const Rect loose{below(2), below(matrix.rows), below(matrix.cols), 1 + below(4), 1 + below(600)};
            rects.push_back(loose.intersected(Rect::whole(matrix)));
        }
        DecodeContext context;
        for (const Rect& rect : rects) {
            const Rect tiles = rect.inTiles(planes.tile());
            std::vector<float> values(rect.area());
            std::vector<std::uint8_t> codes(rect.area());
            std::vector<float> scales(tiles.area());
            tensor.decode(rect, values.data(), context);
            planes.readCodes(rect, codes.data());
            planes.readScales(tiles, scales.data());
            std::int64_t wrong = 0;
            for (std::int64_t at = 0; at < rect.area(); ++at) {
                const std::int64_t row = at / rect.cols;
                const std::int64_t col = rect.col + (at % rect.cols);
                const std::int64_t flat =
                    (rect.matrix * matrix.area()) + ((rect.row + row) * matrix.cols) + col;
                const GgufElement truth = type.element({&bytes[flat / type.elements * type.bytes]},
                                                       static_cast<int>(flat % type.elements));
                const bool isRight =
                    codes[at] == truth.code &&
                    test::sameValue(values[at], (truth.scale * truth.level) + truth.bias) &&
                    test::sameValue(scales[(row * tiles.cols) + (col / type.run) - tiles.col], truth.scale);
                wrong += isRight ? 0 : 1;
            }
            QCOMPARE(wrong, 0);
        }
    }

    void theLastMxScaleIsNotFiniteButDecodesAsInGgml()
    {
        const test::Scratch folder;
        const auto checkpoint =
            openGgufOf(folder, {"w", {32}, 39, "\xFF\x01\x02\x08" + std::string(13, '\0')});
        const Tensor& tensor = *checkpoint->tensors.at(0);
        std::vector<float> values(3);
        DecodeContext context;
        tensor.decode({0, 0, 0, 1, 3}, values.data(), context);
        QCOMPARE(test::bytesOf(values), test::ggufNumbers(0x1p127F, HUGE_VALF, 0.0F));
        tensor.planes()->readScales({0, 0, 0, 1, 1}, values.data());
        QVERIFY(std::isinf(values[0]));
    }

    void listsOtherTypesWithoutAnAlarm()
    {
        const test::Scratch folder;
        const auto checkpoint = openGgufOf(folder, {"w", {2, 256}, 16, std::string(132, '\0')});
        const TensorInfo& info = checkpoint->tensors.at(0)->info();
        QCOMPARE(info.layout, "gguf-iq2_xxs");
        QCOMPARE(info.storedBytes, 132U);
        QCOMPARE(info.unreadable, "GGUF's type IQ2_XXS is not decoded");
        QVERIFY(checkpoint->findings.empty());
    }
};

QUANTLOUPE_SUITE(GgufBlocksTest)
#include "gguf_blocks_test.moc"
