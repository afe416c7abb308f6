#include "core/containers/gguf_types.h"
#include "core/formats/codec.h"
#include "core/opening/checkpoint.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <fmt/core.h>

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
    {"gguf-q8_1", 9, 32, 36, 32, 8,
     [](GgufFields b, int i) {
         return uniformGgufElement(b.half(0), b.bytes[4 + i], 256 * b.bits(4 + i, 7, 1));
     }},
    {"gguf-q1_0", 41, 128, 18, 128, 1,
     [](GgufFields b, int i) {
         const int code = b.bits(2 + (i / 8), i % 8, 1);
         return GgufElement{b.half(0), code, code == 1 ? 1.0F : -1.0F};
     }},
    {"gguf-q2_0", 42, 64, 18, 64, 2,
     [](GgufFields b, int i) { return uniformGgufElement(b.half(0), b.bits(2 + (i / 4), 2 * (i % 4), 2), 1); }},
    {"gguf-tq2_0", 35, 256, 66, 256, 2,
     [](GgufFields b, int i) { return uniformGgufElement(b.half(64), b.two(0, i), 1); }},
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

template <typename... More>
std::shared_ptr<const Checkpoint> openGgufOf(const test::Scratch& folder, const test::GgufArray& tensor,
                                             const More&... more)
{
    test::writeFile(folder / "m.gguf", test::ggufBytes({}, {tensor, more...}));
    return Checkpoint::open(folder / "m.gguf");
}

std::vector<float> ggufValuesIn(const Tensor& tensor, const Rect& rect)
{
    std::vector<float> values(rect.area());
    DecodeContext context;
    tensor.decode(rect, values.data(), context);
    return values;
}

/// The elements of a rectangle that differ from the whole matrix's, or from their scale times their code's
/// value.
std::int64_t ggufMisfitsIn(const Tensor& tensor, const Rect& rect, const std::vector<float>& whole)
{
    const Planes& planes = *tensor.planes();
    const Rect tiles = rect.inTiles(planes.tile());
    const std::vector<float> values = ggufValuesIn(tensor, rect);
    std::vector<std::uint8_t> codes(rect.area());
    std::vector<float> scales(tiles.area());
    planes.readCodes(rect, codes.data());
    planes.readScales(tiles, scales.data());
    std::int64_t wrong = 0;
    for (std::int64_t at = 0; at < rect.area(); ++at) {
        const std::int64_t row = at / rect.cols;
        const std::int64_t col = rect.col + (at % rect.cols);
        const float scale = scales[(row * tiles.cols) + (col / planes.tile().cols) - tiles.col];
        const bool isRight =
            test::sameValue(values[at],
                            whole[((rect.row + row) * tensor.info().storedExtent().cols) + col]) &&
            (!std::isfinite(scale) || values[at] == scale * planes.codeValues()[codes[at]]);
        wrong += isRight ? 0 : 1;
    }
    return wrong;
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

    /// tests/interop holds whole tensors of these types against ggml.
    void anyRectangleAgreesWithTheWhole_data()
    {
        QTest::addColumn<int>("index");
        for (int index = 0; index < std::ssize(ggufBlockTypes); ++index) {
            const std::string name(ggufBlockTypes.at(index).blocks.name);
            const auto isDefined = [&](const GgufDefinition& type) {
                return type.id == ggufBlockTypes.at(index).id;
            };
            if (name != "F8_E4M3" && std::ranges::none_of(ggufDefinitions, isDefined))
                QTest::newRow(name.c_str()) << index;
        }
    }

    void anyRectangleAgreesWithTheWhole()
    {
        QFETCH(int, index);
        const auto& [id, type] = ggufBlockTypes.at(index);
        constexpr Extent matrix{40, 768};
        std::mt19937 random(index);
        const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
        std::vector<std::uint8_t> bytes(matrix.area() / type.elements * type.bytes);
        std::ranges::generate(bytes, [&] { return below(256); });
        const test::Scratch folder;
        const auto checkpoint =
            openGgufOf(folder, {"w", {matrix.rows, matrix.cols}, id, test::bytesOf(bytes)});
        const Tensor& tensor = *checkpoint->tensors.at(0);
        const std::vector<float> whole = ggufValuesIn(tensor, Rect::whole(matrix));
        QCOMPARE(ggufMisfitsIn(tensor, Rect::whole(matrix), whole), 0);
        for (int trial = 0; trial < 60; ++trial) {
            const Rect loose{0, below(matrix.rows), below(matrix.cols), 1 + below(4), 1 + below(600)};
            QCOMPARE(ggufMisfitsIn(tensor, loose.intersected(Rect::whole(matrix)), whole), 0);
        }
    }

    void floatCodesTakeTheScaleBesideThem_data()
    {
        QTest::addColumn<std::uint32_t>("type");
        QTest::addColumn<int>("bytes");
        QTest::newRow("NVFP4") << 40U << 144;
        QTest::newRow("F8_E4M3") << 43U << 256;
    }

    void floatCodesTakeTheScaleBesideThem()
    {
        QFETCH(std::uint32_t, type);
        QFETCH(int, bytes);
        constexpr float first = 2.5; // The byte 0x42 in E4M3. Its low nibble is 1 in E2M1.
        using test::GgufArray, test::ggufNumbers;
        const GgufArray weight{"ffn_up_exps.weight", {2, 2, 64}, type, std::string(bytes, 0x42)};
        const GgufArray other{"output.weight", {1, 32}, 8, std::string(34, 1)};
        const auto secondExpert = [&](const auto&... arrays) {
            const test::Scratch folder;
            const auto checkpoint = openGgufOf(folder, weight, other, arrays...);
            if (!checkpoint->findings.empty())
                return std::string(spellingOf(checkpoint->findings.front().code));
            return fmt::format("{} of {}",
                               ggufValuesIn(*checkpoint->find(weight.name), {1, 1, 0, 1, 1})[0] / first,
                               checkpoint->tensors.size());
        };
        const std::string name = "ffn_up_exps.scale";
        QCOMPARE(secondExpert(), "1 of 2");
        QCOMPARE(secondExpert(GgufArray{name, {1}, 0, ggufNumbers(0.5F)}), "0.5 of 2");
        QCOMPARE(secondExpert(GgufArray{name, {2}, 0, ggufNumbers(0.5F, 3.0F)}), "3 of 2");
        QCOMPARE(secondExpert(GgufArray{name, {3}, 0, std::string(12, 1)}), "scale-shape");
        QCOMPARE(secondExpert(GgufArray{name, {1}, 26, ggufNumbers(1)}), "scale-type");
        QCOMPARE(secondExpert(GgufArray{"ffn_up_exps.block_scale", {2}, 0, std::string(8, 1)}),
                 "unknown-layout");
    }

    void aScaleBesideIntegerCodesIsATensorOfItsOwn()
    {
        const test::Scratch folder;
        const auto checkpoint = openGgufOf(
            folder, {"m.weight", {1, 32}, 8, test::ggufNumbers<std::uint16_t>(0x3C00) + std::string(32, 7)},
            test::GgufArray{"m.scale", {1}, 0, test::ggufNumbers(0.5F)});
        QCOMPARE(checkpoint->tensors.size(), 2U);
        QCOMPARE(ggufValuesIn(*checkpoint->find("m.weight"), {0, 0, 0, 1, 1})[0], 7.0F);
    }
};

QUANTLOUPE_SUITE(GgufBlocksTest)
#include "gguf_blocks_test.moc"
