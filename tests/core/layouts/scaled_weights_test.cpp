#include "tests/support/models.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

namespace {

using Arrays = std::vector<test::RawTensor>;

test::RawTensor repeatedByte(const char* name, const char* dtype, const Shape& shape, int byte, int width = 1)
{
    return {name, dtype, shape, std::string(elementCount(shape) * width, static_cast<char>(byte))};
}

test::RawTensor repeatedFloat(const char* name, const Shape& shape, float value)
{
    return test::floatTensor(name, shape, std::vector(elementCount(shape), value));
}

test::RawTensor comfyFormat(const std::string& format)
{
    const std::string text = R"({"format": ")" + format + R"("})";
    return {"p.comfy_quant", "U8", {std::ssize(text)}, text};
}

std::string compressedGroup(const std::string& weights)
{
    return R"({"quant_method": "compressed-tensors", "config_groups": {"a": {"weights": )" + weights + "}}}";
}

/// The layout and last value of the only tensor, or why there is none.
QString outcomeOf(const Arrays& arrays, const std::string& settings = "null")
{
    try {
        const auto model = test::openQuantized(arrays, settings);
        if (model->tensors.size() != 1)
            return QString("%1 tensors").arg(model->tensors.size());
        const TensorInfo& info = model->tensors[0]->info();
        const Extent matrix = info.storedExtent();
        float value = 0;
        DecodeContext context;
        model->tensors[0]->decode({info.matrices() - 1, matrix.rows - 1, matrix.cols - 1, 1, 1}, &value,
                                  context);
        return QString("%1 %2").arg(info.layout.c_str()).arg(value);
    } catch (const Error& error) {
        return error.what();
    }
}

} // namespace

class ScaledWeightsTest : public QObject {
    Q_OBJECT

    // 0x3C is 1.5 in E4M3 and 1 in E5M2; 0x72 is 1 and then 6 in E2M1; 0x40 is 2 in E4M3.
    const test::RawTensor m_fp8 = repeatedByte("p.weight", "F8_E4M3", {2, 32}, 0x3C);
    const test::RawTensor m_nibbles = repeatedByte("p.weight", "U8", {128, 32}, 0x72);
    const test::RawTensor m_blockScales = repeatedByte("p.weight_scale", "F8_E4M3", {128, 4}, 0x40);
    const test::RawTensor m_tensorScale = repeatedFloat("p.weight_scale_2", {}, 4);
    const test::RawTensor m_rowScales = test::floatTensor("p.weight_scale", {2, 1}, {1, 2});
    const test::RawTensor m_words = repeatedByte("p.weight_packed", "I32", {2, 4}, 0xBB, 4);
    const test::RawTensor m_shape{"p.weight_shape", "I64", {2}, test::bytesOf<std::int64_t>({2, 32})};

private slots:
    void channelsAreKnownWithOrWithoutAConfig()
    {
        QCOMPARE(outcomeOf({m_fp8, m_rowScales}), "fp8-channel 3");
        QCOMPARE(outcomeOf({m_fp8, m_rowScales}, R"({"quant_method": "fbgemm_fp8"})"), "fbgemm-fp8 3");
        QCOMPARE(outcomeOf({m_words, m_shape, m_rowScales}), "ct-packed-channel 6");
    }

    void groupsAndExponentsAreKnownWithoutAConfig()
    {
        QCOMPARE(outcomeOf({m_fp8, test::floatTensor("p.weight_scale", {2, 2}, {1, 2, 3, 4})}),
                 "fp8-group 6");
        QCOMPARE(outcomeOf({m_fp8, repeatedByte("p.weight_scale", "U8", {2, 1}, 128)}), "mxfp8 3");
    }

    void modelOptHasFp8Too()
    {
        const auto settings = [](const std::string& algorithm) {
            return "{\"quant_method\": \"modelopt\", \"quant_algo\": \"" + algorithm + "\"}";
        };
        QCOMPARE(outcomeOf({m_fp8, repeatedFloat("p.weight_scale", {}, 4)}, settings("FP8")),
                 "modelopt-fp8-tensor 6");
        QCOMPARE(outcomeOf({m_fp8, m_rowScales}, settings("FP8_PER_CHANNEL_PER_TOKEN")),
                 "modelopt-fp8-channel 3");
        QCOMPARE(outcomeOf({m_fp8, repeatedByte("p.weight_scale", "U8", {2, 1}, 128)}, settings("MXFP8")),
                 "modelopt-mxfp8 3");
    }

    void llama4ExpertsAreScaledByColumn()
    {
        QCOMPARE(outcomeOf({repeatedByte("experts.down_proj", "F8_E4M3", {2, 3, 2}, 0x3C),
                            test::floatTensor("experts.down_proj_scale", {2, 2, 1}, {1, 2, 3, 4})},
                           R"({"quant_method": "fbgemm_fp8"})"),
                 "fbgemm-fp8 6");
    }

    void deepSeekNamesItsScalesScale()
    {
        QCOMPARE(outcomeOf({m_fp8, repeatedByte("p.scale", "F8_E8M0", {1, 1}, 128)}), "deepseek-fp8 3");
        QCOMPARE(outcomeOf({m_fp8, repeatedFloat("p.scale", {1, 1}, 4)}), "deepseek-fp8 6");
        QCOMPARE(outcomeOf({repeatedByte("p.weight", "I8", {2, 16}, 0x72),
                            repeatedByte("p.scale", "F8_E8M0", {2, 1}, 128)}),
                 "deepseek-mxfp4 12");
    }

    void gptOssHasOpenAisNamesToo()
    {
        const test::RawTensor scales = repeatedByte("mlp1_weight.scales", "U8", {2, 3, 2}, 126);
        QCOMPARE(outcomeOf({repeatedByte("mlp1_weight.blocks", "U8", {2, 3, 2, 16}, 0x72), scales}),
                 "gpt-oss-mxfp4 3");
        VERIFY_CONTAINS(outcomeOf({repeatedByte("mlp1_weight.blocks", "U8", {2, 3, 32}, 0), scales}),
                        "[2, 3, 32]");
    }

    void comfyUiSaysWhatItsBytesAre()
    {
        const Arrays parts{repeatedByte("p.weight", "U8", {2, 2}, 0x3C),
                           repeatedFloat("p.weight_scale", {}, 2)};
        QCOMPARE(outcomeOf({parts[0], parts[1], comfyFormat("float8_e4m3fn")}), "comfyui-fp8 3");
        QCOMPARE(outcomeOf({parts[0], parts[1], comfyFormat("float8_e5m2")}), "comfyui-fp8 2");
        VERIFY_CONTAINS(outcomeOf({parts[0], parts[1], comfyFormat("int3")}), "int3");
        VERIFY_CONTAINS(outcomeOf(parts), "does not read");
        QCOMPARE(outcomeOf({m_fp8}), "fp8-unscaled 1.5");
    }

    void comfyUisNvfp4IsNeverTakenForModelOpts()
    {
        const Arrays parts{m_nibbles, m_blockScales, m_tensorScale};
        QCOMPARE(outcomeOf(parts, R"({"quant_method": "modelopt"})"), "modelopt-nvfp4 48");
        QCOMPARE(outcomeOf({m_nibbles, m_blockScales, m_tensorScale, comfyFormat("nvfp4")}),
                 "comfyui-nvfp4 8");
        VERIFY_CONTAINS(outcomeOf(parts), "swizzled");
    }

    void olderReleasesPadOddWidthsToWords()
    {
        // The 32nd field is the second of the fourth word: bits 3 to 5 of 0xBB, which are 7.
        QCOMPARE(outcomeOf({m_words, m_shape, m_rowScales},
                           compressedGroup(R"({"num_bits": 3, "strategy": "channel"})")),
                 "ct-packed-channel 6");
    }

    void aGroupIndexChoosesTheScale()
    {
        const auto withLast = [&](std::int32_t group) {
            std::vector<std::int32_t> groups(32, 1);
            groups.back() = group;
            return outcomeOf({m_words,
                              m_shape,
                              test::floatTensor("p.weight_scale", {2, 2}, {1, 2, 3, 4}),
                              {"p.weight_g_idx", "I32", {32}, test::bytesOf(groups)}});
        };
        QCOMPARE(withLast(0), "ct-packed-group 9");
        VERIFY_CONTAINS(withLast(2), "names group 2");
    }

    void partsThatAreMissingOrMisfitAreNamed()
    {
        VERIFY_CONTAINS(outcomeOf({m_words, m_rowScales}), "weight_shape is missing");
        VERIFY_CONTAINS(outcomeOf({m_words, m_shape}), "scale is missing");
        VERIFY_CONTAINS(
            outcomeOf({m_words, m_shape, m_rowScales},
                      compressedGroup(R"({"num_bits": 4, "strategy": "channel", "symmetric": false})")),
            "weight_zero_point is missing");
        VERIFY_CONTAINS(
            outcomeOf({m_fp8, m_rowScales}, compressedGroup(R"({"type": "float", "group_size": 16})")),
            "[2, 1], but a weight of [2, 32] in groups of 16 needs [2, 2]");
        VERIFY_CONTAINS(outcomeOf({m_nibbles, m_blockScales}, R"({"quant_method": "modelopt"})"),
                        "weight_scale_2 is missing");
        VERIFY_CONTAINS(outcomeOf({m_nibbles}, R"({"quant_method": "modelopt"})"), "scale is missing");
    }

    void variantsThatAreNotReadAreNamed()
    {
        const Arrays parts{m_fp8, m_rowScales};
        VERIFY_CONTAINS(outcomeOf(parts, R"({"quant_method": "modelopt", "quant_algo": "W4A16_AWQ"})"),
                        "W4A16_AWQ");
        VERIFY_CONTAINS(outcomeOf(parts, R"({"quant_method": "compressed-tensors", "format": "marlin-24"})"),
                        "marlin-24");
        VERIFY_CONTAINS(outcomeOf(parts, R"({"quant_method": "compressed-tensors",
                                             "transform_config": {"config_groups": {"u": {}}}})"),
                        "transforms");
        VERIFY_CONTAINS(outcomeOf({repeatedByte("p.bitmask", "U8", {2, 2}, 1)}), "sparse");
    }

    void aPlainFileOpensBesideAnyConfig()
    {
        QCOMPARE(outcomeOf({repeatedFloat("p.weight", {2, 2}, 5)}, R"({"quant_method": "hqq"})"), "plain 5");
    }
};

QUANTLOUPE_SUITE(ScaledWeightsTest)
#include "scaled_weights_test.moc"
