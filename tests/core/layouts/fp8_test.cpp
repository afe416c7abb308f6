#include "core/formats/codec.h"
#include "tests/support/models.h"
#include "tests/support/suite.h"

#include <quantloupe/fp8_block_dequant.h>

#include <QTest>

using namespace quantloupe;

namespace {

constexpr char e4m3OneAndAHalf = 0x3C;

test::RawTensor fp8Weight(const std::string& name, const Shape& shape)
{
    return {name, "F8_E4M3", shape, std::string(elementCount(shape), e4m3OneAndAHalf)};
}

float valueAt(const Tensor& tensor, std::int64_t matrix, std::int64_t row, std::int64_t col)
{
    float value = 0;
    DecodeContext context;
    tensor.decode({matrix, row, col, 1, 1}, &value, context);
    return value;
}

TensorView viewOf(const test::RawTensor& tensor)
{
    return {dtypeFromName(tensor.dtype).value_or(DType::U8), tensor.shape,
            std::as_bytes(std::span(tensor.bytes))};
}

constexpr const char* blockSettings = R"({"quant_method": "fp8", "weight_block_size": [128, 128]})";

} // namespace

class Fp8Test : public QObject {
    Q_OBJECT

private slots:
    void edgeBlocksAreSmaller()
    {
        const auto model = test::openQuantized(
            {fp8Weight("p.weight", {130, 260}),
             test::floatTensor("p.weight_scale_inv", {2, 3}, {1, 2, 3, 4, 5, 6}, DType::F16)},
            blockSettings);
        QCOMPARE(model->tensors.size(), 1U);
        const Tensor& weight = *model->tensors[0];
        QCOMPARE(weight.info().layout, "fp8-block");
        QCOMPARE(weight.info().storedBytes, (130U * 260) + 12);
        QCOMPARE(valueAt(weight, 0, 127, 127), 1.5F);
        QCOMPARE(valueAt(weight, 0, 127, 128), 3.0F);
        QCOMPARE(valueAt(weight, 0, 128, 259), 9.0F);
    }

    void theConfigGivesTheBlockSize()
    {
        const std::vector tensors{fp8Weight("p.weight", {3, 4}),
                                  test::floatTensor("p.weight_scale_inv", {2, 1}, {1, 2})};
        const auto model =
            test::openQuantized(tensors, R"({"quant_method": "FP8", "weight_block_size": [2, 4]})");
        QCOMPARE(valueAt(*model->tensors[0], 0, 2, 0), 3.0F);
        const auto openBad = [&] { test::openQuantized(tensors, R"({"weight_block_size": [0, 4]})"); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, openBad), "weight_block_size");
    }

    void scalesMayBePerTensorOrPerExpert()
    {
        const auto model = test::openQuantized(
            {fp8Weight("p.weight", {2, 2}), test::floatTensor("p.weight_scale", {}, {2}),
             test::floatTensor("p.input_scale", {}, {9}), fp8Weight("experts.up", {2, 1, 200}),
             test::floatTensor("experts.up_scale_inv", {2, 1, 1}, {2, 4})},
            R"({"quant_method": "fp8"})");
        QCOMPARE(model->tensors.size(), 2U);
        QCOMPARE(model->find("p.weight")->info().layout, "fp8-tensor");
        QCOMPARE(valueAt(*model->find("p.weight"), 0, 1, 1), 3.0F);
        QCOMPARE(valueAt(*model->find("experts.up"), 1, 0, 199), 6.0F);
    }

    void aScaleIsNeverGuessed()
    {
        const auto model =
            test::openQuantized({fp8Weight("a.weight", {130, 260}), fp8Weight("b.weight", {2, 2}),
                                 test::floatTensor("a.weight_scale_inv", {3, 2}, {1, 2, 3, 4, 5, 6})},
                                blockSettings);
        VERIFY_CONTAINS(model->find("a.weight")->info().unreadable.c_str(),
                        "[3, 2], but a weight of [130, 260]");
        VERIFY_CONTAINS(model->find("b.weight")->info().unreadable.c_str(), "scale is missing");
        QCOMPARE(model->findings.size(), 2U);
    }

    void anUnknownLayoutIsRefused()
    {
        const auto byConfig = [] {
            test::openQuantized({fp8Weight("p.w", {2, 2})}, R"({"quant_method": "quip"})");
        };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, byConfig), "quip");
    }

    void codesBesideAScaleOfAnyNameAreNotValues()
    {
        for (const char* scale : {"wq.qscale", "wq.weight._scale", "scales.wq.weight"}) {
            const auto open = [&] {
                test::openQuantized({fp8Weight("wq.weight", {2, 2}), test::floatTensor(scale, {}, {2})},
                                    "null");
            };
            VERIFY_CONTAINS(test::refusal(Error::Kind::Input, open), scale);
        }
        const auto unscaled = test::openQuantized(
            {fp8Weight("qkv.weight", {2, 2}), fp8Weight("key_norm.scale", {2}),
             fp8Weight("text_projection", {2, 2}), test::floatTensor("logit_scale", {}, {2})},
            "null");
        QCOMPARE(valueAt(*unscaled->find("qkv.weight"), 0, 0, 0), 1.5F);
    }

    void aFloatWeightThatKeptItsScaleIsNotRead()
    {
        const auto model = test::openQuantized({test::floatTensor("p.weight", {1, 1}, {448}),
                                                test::floatTensor("p.weight_scale_inv", {1, 1}, {2})},
                                               "null");
        VERIFY_CONTAINS(model->find("p.weight")->info().unreadable.c_str(), "not FP8");
    }

    void partsThatTheConfigImpliesMustBeThere()
    {
        const auto unreadable = [](const std::vector<test::RawTensor>& tensors, const std::string& settings) {
            return QString::fromStdString(
                test::openQuantized(tensors, settings)->tensors.at(0)->info().unreadable);
        };
        const std::string reordered =
            R"({"quant_method": "compressed-tensors", "config_groups": {"g": {"weights":
            {"num_bits": 8, "strategy": "group", "group_size": 2, "actorder": "group"}}}})";
        VERIFY_CONTAINS(unreadable({{"p.weight", "I8", {1, 4}, "abcd"},
                                    test::floatTensor("p.weight_scale", {1, 2}, {1, 2})},
                                   reordered),
                        "weight_g_idx");
        VERIFY_CONTAINS(unreadable({{"experts.up_proj", "I8", {1, 1, 4}, "abcd"}}, reordered),
                        "scale is missing");
        VERIFY_CONTAINS(unreadable({test::floatTensor("p.weight", {1, 1}, {448}),
                                    test::floatTensor("p.weight_scale", {}, {2})},
                                   "null"),
                        "p.weight_scale");
    }

    void learnedScalesStay()
    {
        const auto model = test::openQuantized(
            {test::floatTensor("a.q_scale", {2}, {1, 2}), test::floatTensor("a.v_scale", {}, {2})},
            blockSettings);
        QCOMPARE(model->tensors.size(), 1U);
        QVERIFY(model->find("a.q_scale") != nullptr);
    }

    void dequantMultipliesAndRoundsOnce()
    {
        const auto weight = fp8Weight("w", {129, 130});
        const auto scale = test::floatTensor("s", {2, 2}, {1, 2, 3, 0.3337F});
        QVERIFY(Fp8BlockDequant::isBlockScale(viewOf(weight), viewOf(scale)));
        QVERIFY(!Fp8BlockDequant::isTensorScale(viewOf(scale)));
        const TensorBuffer out = Fp8BlockDequant::dequant(viewOf(weight), viewOf(scale));
        QVERIFY(out.dtype == DType::BF16 && out.shape == weight.shape);
        const auto codes = test::RawTensor{.bytes = test::bytesOf(out.bytes)}.as<std::uint16_t>();
        QCOMPARE(decodeBf16(codes[128]), 3.0F);
        QCOMPARE(decodeBf16(codes.back()), 0.5F);

        const auto one = test::floatTensor("s", {}, {4});
        const TensorBuffer wide = Fp8BlockDequant::dequant(viewOf(weight), viewOf(one), DType::F32);
        QCOMPARE(test::bytesOf(wide.bytes), test::bytesOf(std::vector<float>(codes.size(), 6)));
    }

    void dequantNamesBothShapes()
    {
        const auto weight = fp8Weight("w", {129, 130});
        const auto scale = test::floatTensor("s", {1, 2}, {1, 2});
        const auto dequant = [&] { Fp8BlockDequant::dequant(viewOf(weight), viewOf(scale)); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Usage, dequant),
                        "[1, 2] does not fit a weight of shape [129, 130]");
        const auto tooShort = [&] { Fp8BlockDequant::dequant({DType::F8E4M3, {1, 200}}, viewOf(scale)); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Usage, tooShort), "0 bytes");
    }
};

QUANTLOUPE_SUITE(Fp8Test)
#include "fp8_test.moc"
