// What each convention's config says of activations and the KV cache.

#include "core/layouts/declared_rounding.h"
#include "tests/support/suite.h"

#include <QTest>
#include <nlohmann/json.hpp>

namespace quantloupe::test {
namespace {

DeclaredRoundings roundingsOfSettings(const QString& settings)
{
    return DeclaredRoundings(
        parseConfig(R"({"quantization_config": )" + settings.toStdString() + "}", "config"));
}

QString inWords(const DeclaredRounding& rounding)
{
    if (!rounding.unsimulated.empty())
        return "unsimulated";
    return QString::fromStdString(rounding.scheme) + (rounding.isStatic ? " static" : "");
}

QString compressedWithInputs(const QString& inputs)
{
    return R"({"quant_method": "compressed-tensors", "config_groups": {"group_0": {"targets": ["Linear"],
               "weights": {}, "input_activations": )" +
           inputs + "}}}";
}

} // namespace

class DeclaredRoundingTest : public QObject {
    Q_OBJECT

private slots:
    void oneForAllLayers_data()
    {
        QTest::addColumn<QString>("settings");
        QTest::addColumn<QString>("input");
        QTest::addColumn<QString>("cache");
        const auto add = [](const char* name, const QString& settings, const char* input,
                            const char* cache = "") { QTest::newRow(name) << settings << input << cache; };
        add("nothing", "null", "");
        add("gptq", R"({"quant_method": "gptq"})", "");
        add("fp8 blocks", R"({"quant_method": "fp8", "weight_block_size": [128, 64]})", "e4m3:group64");
        add("fp8 ue8m0", R"({"quant_method": "fp8", "weight_block_size": [128, 128], "scale_fmt": "ue8m0"})",
            "e4m3:group128:pow2");
        add("fp8 dynamic", R"({"quant_method": "fp8", "activation_scheme": "dynamic"})", "e4m3:channel");
        add("fp8 static",
            R"({"quant_method": "FP8", "activation_scheme": "Static", "kv_cache_scheme": "static"})",
            "e4m3:tensor static", "e4m3:tensor static");
        add("sglang", R"({"quant_method": "w8a8_int8"})", "int8:channel");
        add("fbgemm", R"({"quant_method": "fbgemm_fp8"})", "e4m3:channel");
        add("torchao",
            R"({"quant_method": "torchao", "quant_type": "Float8DynamicActivationFloat8WeightConfig"})",
            "unsimulated");
        add("modelopt fp8",
            R"({"quant_method": "modelopt", "quant_algo": "FP8", "kv_cache_quant_algo": "FP8"})",
            "e4m3:tensor static", "e4m3:tensor static");
        add("modelopt nvfp4",
            R"({"quant_method": "modelopt", "quant_algo": "NVFP4", "kv_cache_quant_algo": "NVFP4"})",
            "nvfp4 static", "unsimulated");
        add("modelopt weights only", R"({"quant_method": "modelopt", "quant_algo": "W4A16_NVFP4",
            "kv_cache_scheme": {"num_bits": 8, "type": "float", "dynamic": false}})",
            "", "e4m3:tensor static");
        add("modelopt groups of weights only",
            R"({"quant_method": "modelopt", "quant_algo": "NVFP4", "config_groups": {"0": {"weights": {}}}})",
            "");
        add("quark fp8", R"({"quant_method": "quark", "export": {"kv_cache_group": ["*k_proj"]},
            "global_quant_config": {"input_tensors": {"dtype": "fp8_e5m2", "qscheme": "per_tensor", "is_dynamic": false}},
            "layer_quant_config": {"*k_proj": {"output_tensors": {"dtype": "fp8_e4m3", "qscheme": "per_tensor"}}}})",
            "e5m2:tensor static", "e4m3:tensor static");
        add("quark mxfp4",
            R"({"quant_method": "quark", "global_quant_config": {"input_tensors": {"dtype": "fp4",
            "qscheme": "per_group", "group_size": 32, "scale_format": "e8m0", "is_dynamic": true}}})",
            "mxfp4");
        add("ct weights only", compressedWithInputs("null"), "");
        add("ct token",
            compressedWithInputs(
                R"({"type": "int", "strategy": "token", "dynamic": true, "symmetric": false})"),
            "int8:channel:asym");
        add("ct group",
            compressedWithInputs(
                R"({"type": "float", "strategy": "group", "group_size": 128, "dynamic": true})"),
            "e4m3:group128");
        add("ct nvfp4", compressedWithInputs(R"({"type": "float", "num_bits": 4, "strategy": "tensor_group",
            "group_size": 16, "dynamic": "local"})"),
            "nvfp4 static");
        add("ct mxfp8", compressedWithInputs(R"({"type": "float", "strategy": "group", "group_size": 32,
            "dynamic": true, "scale_dtype": "torch.uint8"})"),
            "e4m3:group32:pow2");
        add("ct static groups", compressedWithInputs(R"({"strategy": "group", "group_size": 32})"),
            "unsimulated");
        add("ct nonsense", compressedWithInputs(R"({"num_bits": "many", "strategy": 3})"), "unsimulated");
        add("ct preset", R"({"quant_method": "compressed-tensors", "config_groups": {"FP8": ["Linear"]}})",
            "unsimulated");
    }

    void oneForAllLayers()
    {
        QFETCH(QString, settings);
        DeclaredRoundings declared = roundingsOfSettings(settings);
        QTEST(inWords(declared.ofInput("model.layers.0.mlp.up_proj.weight", {})), "input");
        QTEST(inWords(declared.ofCache()), "cache");
    }

    void namesComeBeforePatternsAndClasses()
    {
        DeclaredRoundings declared =
            roundingsOfSettings(R"({"quant_method": "compressed-tensors", "config_groups": {
            "a": {"targets": ["Linear"], "weights": {}, "input_activations": {"type": "float"}},
            "b": {"targets": ["re:.*down_proj"], "weights": {}},
            "c": {"targets": ["model.layers.1.mlp.down_proj"], "weights": {},
                  "input_activations": {"strategy": "token", "dynamic": true}, "output_activations": {}}}})");
        QCOMPARE(inWords(declared.ofInput("model.layers.0.mlp.up_proj.weight", {})), "e4m3:tensor static");
        QCOMPARE(inWords(declared.ofInput("model.layers.11.mlp.down_proj.weight", {})), "");
        QCOMPARE(inWords(declared.ofInput("model.layers.1.mlp.down_proj.weight", {})), "int8:channel");
        QCOMPARE(declared.others(), "the outputs of linear layers");
    }

    void fp8ExpertsWithoutBlocksAreScaledByTensor()
    {
        DeclaredRoundings declared = roundingsOfSettings(R"({"quant_method": "fp8"})");
        QCOMPARE(inWords(declared.ofInput("model.layers.1.mlp.experts.3.up_proj.weight", {})), "e4m3:tensor");
    }

    void modelOptMixesByLayer()
    {
        DeclaredRoundings declared =
            roundingsOfSettings(R"({"quant_method": "fp8", "weight_block_size": [128, 128],
            "quant_algo": "MIXED_PRECISION",
            "quantized_layers": {"model.layers.1.mlp.experts": {"quant_algo": "W4A16_NVFP4"}}})");
        const Encoding nvfp4{Convention::ModelOpt, CodeType::Nvfp4};
        QCOMPARE(inWords(declared.ofInput("model.layers.1.mlp.experts.3.up_proj.weight", nvfp4)), "");
        QCOMPARE(inWords(declared.ofInput("model.layers.2.mlp.experts.3.up_proj.weight", nvfp4)),
                 "nvfp4 static");
        QCOMPARE(inWords(declared.ofInput("model.layers.1.self_attn.q_proj.weight",
                                          {Convention::Fp8, CodeType::Fp8})),
                 "e4m3:group128");
    }
};

QUANTLOUPE_SUITE(DeclaredRoundingTest)

} // namespace quantloupe::test

#include "declared_rounding_test.moc"
