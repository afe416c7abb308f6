// Each fault of structure is planted in a small sound model, in every layout where it can occur.

#include "core/checks/check.h"
#include "core/checks/tensor_parallel.h"
#include "core/results/finding_code.h"
#include "tests/support/files.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QTest>
#include <nlohmann/json.hpp>

#include <cmath>

using namespace quantloupe;
using namespace quantloupe::test;

namespace {

constexpr std::int64_t plantedRows = 256;
constexpr std::int64_t plantedCols = 512;

struct PlantedPart {
    std::string suffix;
    std::string dtype;
    Shape shape;
    char byte = 0x38;
};

/// Its first part is the codes, and its second the scale.
struct PlantedLayout {
    std::string name;
    std::string settings;
    std::vector<PlantedPart> parts;
    std::string ignoreKey;
};

std::string compressedSettingsText(const std::string& weights)
{
    return R"({"quant_method": "compressed-tensors", "ignore": ["lm_head"], "config_groups": {"g": {"targets": ["Linear"], "weights": )" +
           weights + "}}}";
}

const std::vector<PlantedLayout>& plantedLayouts()
{
    const PlantedPart fp8{".weight", "F8_E4M3", {256, 512}};
    const std::string block = R"({"quant_method": "fp8", "weight_block_size": [128, 128]})";
    static const std::vector<PlantedLayout> all{
        {"fp8-block", block, {fp8, {".weight_scale_inv", "F32", {2, 4}}}, "modules_to_not_convert"},
        {"fp8-tensor", R"({"quant_method": "fp8"})", {fp8, {".weight_scale", "F32", {}}}, "ignored_layers"},
        {"deepseek", block, {fp8, {".scale", "F32", {2, 4}}}, "modules_to_not_convert"},
        {"fbgemm",
         R"({"quant_method": "fbgemm_fp8", "modules_to_not_convert": ["lm_head"]})",
         {fp8, {".weight_scale", "F32", {256, 1}}},
         "modules_to_not_convert"},
        {"ct-fp8",
         compressedSettingsText(R"({"num_bits": 8, "type": "float", "strategy": "channel"})"),
         {fp8, {".weight_scale", "BF16", {256, 1}}},
         "ignore"},
        {"ct-packed",
         compressedSettingsText(R"({"num_bits": 4, "type": "int", "strategy": "group", "group_size": 128})"),
         {{".weight_packed", "I32", {256, 64}},
          {".weight_scale", "BF16", {256, 4}},
          {".weight_shape", "I64", {2}}},
         "ignore"},
        {"ct-nvfp4",
         compressedSettingsText(
             R"({"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": 16})"),
         {{".weight_packed", "U8", {256, 256}},
          {".weight_scale", "F8_E4M3", {256, 32}},
          {".weight_global_scale", "F32", {1}}},
         "ignore"},
        {"modelopt-nvfp4",
         R"({"quant_method": "modelopt", "quant_algo": "NVFP4"})",
         {{".weight", "U8", {256, 256}},
          {".weight_scale", "F8_E4M3", {256, 32}},
          {".weight_scale_2", "F32", {}},
          {".input_scale", "F32", {}}},
         "exclude_modules"},
        {"gptq",
         R"({"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": true})",
         {{".qweight", "I32", {64, 256}}, {".scales", "F16", {4, 256}}, {".qzeros", "I32", {4, 32}, 0x77}},
         ""},
        {"awq",
         R"({"quant_method": "awq", "bits": 4, "group_size": 128})",
         {{".qweight", "I32", {512, 32}}, {".scales", "F16", {4, 256}}, {".qzeros", "I32", {4, 32}}},
         "modules_to_not_convert"},
        {"bnb-int8",
         R"({"quant_method": "bitsandbytes", "llm_int8_skip_modules": ["lm_head"]})",
         {{".weight", "I8", {256, 512}}, {".SCB", "F32", {256}}},
         "llm_int8_skip_modules"},
        {"mlx",
         R"({"bits": 8, "group_size": 128})",
         {{".weight", "U32", {256, 128}}, {".scales", "F16", {256, 4}}, {".biases", "F16", {256, 4}}},
         ""},
        {"gpt-oss",
         R"({"quant_method": "mxfp4"})",
         {{".weight.blocks", "U8", {256, 16, 16}}, {".weight.scales", "U8", {256, 16}}},
         ""},
        {"comfyui", "null", {fp8, {".scale_weight", "F32", {}}}, ""},
    };
    return all;
}

QStringList structureFindings(const Checkpoint& checkpoint, std::vector<Finding>& findings)
{
    findings = check(checkpoint, {.headersOnly = true}, {}).findings;
    QStringList lines;
    for (const Finding& finding : findings) {
        if (finding.severity != Severity::Note || kindOf(finding.code).remedy.empty()) {
            lines << QString::fromStdString(std::string(severityName(finding.severity)) + ' ' +
                                            std::string(spellingOf(finding.code)) +
                                            (finding.tensor ? ' ' + *finding.tensor : ""));
        }
    }
    return lines;
}

class PlantedModel {
public:
    explicit PlantedModel(const std::string& layoutName)
        : layout(*std::ranges::find(plantedLayouts(), layoutName, &PlantedLayout::name))
    {
        config["quantization_config"] = Config::parse(layout.settings);
        for (const char* module : {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj",
                                   "mlp.experts.0.down_proj", "mlp.experts.1.down_proj"})
            addQuantized(std::string("model.layers.0.") + module);
        addValues("model.embed_tokens");
        addValues("lm_head");
        if (layout.name == "comfyui")
            add("", {"scaled_fp8", "F8_E4M3", {2}});
    }

    void add(const std::string& module, const PlantedPart& part)
    {
        const int width = part.dtype.ends_with("64")   ? 8
                          : part.dtype.ends_with("32") ? 4
                          : part.dtype.ends_with("16") ? 2
                                                       : 1;
        arrays[module + part.suffix] = {module + part.suffix, part.dtype, part.shape,
                                        part.dtype == "I64"
                                            ? bytesOf(Shape{plantedRows, plantedCols})
                                            : std::string(elementCount(part.shape) * width, part.byte)};
    }
    void addQuantized(const std::string& module)
    {
        remove(module + '.');
        for (const PlantedPart& part : layout.parts)
            add(module, part);
    }
    void addValues(const std::string& module)
    {
        remove(module + '.');
        add(module, {".weight", "BF16", {16, 16}});
    }
    void setScalar(const std::string& name, float value) { arrays[name] = floatTensor(name, {}, {value}); }
    void remove(const std::string& start)
    {
        std::erase_if(arrays, [&](const auto& array) { return array.first.starts_with(start); });
    }
    Config& settings() { return config["quantization_config"]; }
    void ignore(const std::string& entry) { settings()[layout.ignoreKey].push_back(entry); }

    std::shared_ptr<const Checkpoint> open(const std::string& file = "model.safetensors") const
    {
        std::vector<RawTensor> tensors;
        tensors.reserve(arrays.size());
        for (const auto& [name, array] : arrays)
            tensors.push_back(array);
        writeFile(m_folder / file, safetensorsBytes(tensors));
        writeFile(m_folder / "config.json", config.dump());
        return Checkpoint::salvage((m_folder / file).string());
    }
    /// "SEVERITY CODE TENSOR" for each finding, without the layer's prefix.
    QString faults(const std::string& file = "model.safetensors")
    {
        return structureFindings(*open(file), findings).join("; ").remove("model.layers.0.");
    }
    QString sides() const
    {
        return QString::fromStdString(findings.at(0).expected + " | " + findings.at(0).found);
    }

    const PlantedLayout& layout;
    Config config{{"model_type", "llama"},
                  {"num_hidden_layers", 1},
                  {"num_experts", 2},
                  {"tie_word_embeddings", false}};
    std::map<std::string, RawTensor> arrays;
    std::vector<Finding> findings;

private:
    Scratch m_folder;
};

constexpr const char* plantedKey = "model.layers.0.self_attn.k_proj";
constexpr const char* plantedExpert = "model.layers.0.mlp.experts.1.down_proj";

} // namespace

class StructureTest : public QObject {
    Q_OBJECT

    static void addLayoutRows(bool needsIgnoreList = false)
    {
        QTest::addColumn<QString>("layout");
        for (const PlantedLayout& layout : plantedLayouts()) {
            if (!needsIgnoreList || !layout.ignoreKey.empty())
                QTest::newRow(layout.name.c_str()) << QString::fromStdString(layout.name);
        }
    }

private slots:
    void scalesMustFitTheirWeights_data() { addLayoutRows(); }
    void scalesMustFitTheirWeights()
    {
        PlantedModel model(QTest::currentDataTag());
        QCOMPARE(model.faults(), "");
        const PlantedPart scale = model.layout.parts[1];

        model.arrays.erase(plantedKey + scale.suffix);
        QCOMPARE(model.faults(), "error missing-scale self_attn.k_proj.weight");
        QCOMPARE(model.findings.at(0).found, "none");
        QCOMPARE(model.faults("model-00001-of-00002.safetensors"), "error missing-file");

        std::vector<Shape> misfits{{3, 5}};
        if (scale.shape.size() == 2)
            misfits.push_back({scale.shape[1], scale.shape[0]});
        if (!scale.shape.empty() && model.layout.name != "deepseek")
            misfits.emplace_back();
        for (const Shape& shape : misfits) {
            model.add(plantedKey, {scale.suffix, scale.dtype, shape});
            QCOMPARE(model.faults(), "error scale-shape self_attn.k_proj.weight");
            QCOMPARE(model.findings.at(0).found, shapeText(shape));
            if (!scale.shape.empty())
                QCOMPARE(model.findings.at(0).expected, shapeText(scale.shape));
        }

        model.addQuantized(plantedKey);
        model.arrays.erase(plantedKey + model.layout.parts[0].suffix);
        QVERIFY2(
            QRegularExpression("^error orphan-scale self_attn.k_proj[^;]*$").match(model.faults()).hasMatch(),
            qPrintable(model.faults()));
    }

    void storageMustBeDeclared_data() { addLayoutRows(); }
    void storageMustBeDeclared()
    {
        PlantedModel model(QTest::currentDataTag());
        model.config.erase("quantization_config");
        model.remove("scaled_fp8");
        if (model.layout.name == "modelopt-nvfp4") {
            // A grid that is not padded tells these scales from ComfyUI's.
            model.add(plantedExpert, {".weight", "U8", {16, 256}});
            model.add(plantedExpert, {".weight_scale", "F8_E4M3", {16, 32}});
        }
        VERIFY_CONTAINS(model.faults(), "warning undeclared-storage self_attn.k_proj.weight");
    }

    void ignoreListMustMatchTheFiles_data() { addLayoutRows(true); }
    void ignoreListMustMatchTheFiles()
    {
        PlantedModel model(QTest::currentDataTag());
        model.ignore("lm_head");
        model.addValues("model.layers.0.mlp.gate");
        model.addValues("model.layers.0.self_attn.o_proj");
        QCOMPARE(model.faults(),
                 "warning not-ignored mlp.gate.weight; warning not-ignored self_attn.o_proj.weight");
        model.ignore("model.layers.0.mlp.gate");
        model.ignore("model.layers.0.linear_attn.in_proj_ba");
        model.ignore(model.layout.ignoreKey == "ignore" ? "re:.*o_proj$" : "model.layers.*.self_attn.o_proj");
        model.addQuantized("model.layers.0.mlp.gate_proj");
        QCOMPARE(model.faults(), "");
        model.ignore("model.layers.7.mlp.gate");
        model.ignore(plantedKey);
        QCOMPARE(model.faults(),
                 "warning ignored-but-quantized self_attn.k_proj.weight; warning unused-ignore");
        const auto unused = std::ranges::find(model.findings, FindingCode::UnusedIgnore, &Finding::code);
        VERIFY_CONTAINS(QString::fromStdString(unused->message), "model.layers.7.mlp.gate");
    }

    void eachMethodMatchesInItsOwnWay()
    {
        const auto faultsWith = [](const char* layout, const char* entry) {
            PlantedModel model(layout);
            model.addValues("model.layers.0.mlp.shared_experts.down_proj");
            model.ignore("lm_head");
            model.ignore(entry);
            return model.faults();
        };
        QCOMPARE(faultsWith("fp8-block", "model.layers.0.mlp.shared_experts"), "");
        QCOMPARE(faultsWith("awq", "shared_exp"), "");
        QCOMPARE(faultsWith("modelopt-nvfp4", "*.shared_experts*"), "");
        QCOMPARE(faultsWith("ct-fp8", "re:.*shared_experts"), "");
        QCOMPARE(faultsWith("ct-fp8", R"(re:.*mlp\.(?!experts|gate|up|down))"), "");
        QCOMPARE(faultsWith("ct-fp8", "re:(?i).*(?<=SHARED_)experts"), "");
        const QString unlisted = "warning not-ignored mlp.shared_experts.down_proj.weight";
        QCOMPARE(faultsWith("ct-fp8", "model.layers.0.mlp.shared_experts"), unlisted);
        QCOMPARE(faultsWith("ct-fp8", "Embedding"), unlisted);
        QCOMPARE(faultsWith("ct-fp8", "re:.*shared_(?!experts)"), unlisted + "; warning unused-ignore");
        QCOMPARE(faultsWith("ct-fp8", "re:shared_experts"), unlisted + "; warning unused-ignore");

        PlantedModel gptq("gptq");
        gptq.addValues("model.layers.0.mlp.gate");
        gptq.addValues("model.layers.0.mlp.down_proj");
        QCOMPARE(gptq.faults(), "warning not-ignored mlp.down_proj.weight");
        gptq.settings()["dynamic"]["-:.*mlp\\.down"] = Config::object();
        QCOMPARE(gptq.faults(), "");
    }

    void deepSeekNeedsNoIgnoreList()
    {
        PlantedModel model("fp8-block");
        model.config.update({{"n_routed_experts", 2}, {"num_nextn_predict_layers", 1}});
        model.addValues("model.layers.0.mlp.gate");
        model.addValues("model.layers.0.self_attn.indexer.weights_proj");
        QCOMPARE(model.faults(), "warning missing-mtp");
        for (const char* module : {"eh_proj", "embed_tokens", "shared_head.head"})
            model.addValues(std::string("model.layers.1.") + module);
        QCOMPARE(model.faults(), "");
    }

    void fp8RoutersNeedAnEntryOnlyInAList()
    {
        PlantedModel model("fp8-block");
        model.config["model_type"] = "qwen3_moe";
        model.addValues("model.layers.0.mlp.gate");
        QCOMPARE(model.faults(), "");
        model.ignore("lm_head");
        QCOMPARE(model.faults(), "warning not-ignored mlp.gate.weight");
    }

    void hostilePatternsEnd()
    {
        PlantedModel model("ct-fp8");
        model.addValues(std::string(200, 'a'));
        for (const std::string& pattern : {std::string("(a*)*[bc]"), std::string(50'000, '('),
                                           std::string("((((a{99}){99}){99}){99}){99}"), std::string("[")})
            model.ignore("re:" + pattern);
        QCOMPARE(model.faults(), "");
    }

    void activationScalesMustBeThereAndUsable_data()
    {
        QTest::addColumn<QString>("leaf");
        for (const char* layout : {"fp8-tensor", "ct-fp8", "modelopt-nvfp4"})
            QTest::newRow(layout) << ".input_scale";
        QTest::newRow("ct-nvfp4") << ".input_global_scale";
    }
    void activationScalesMustBeThereAndUsable()
    {
        QFETCH(const QString, leaf);
        PlantedModel model(QTest::currentDataTag());
        const std::string scale = plantedExpert + leaf.toStdString();
        model.remove(scale);
        model.setScalar("model.layers.0.mlp.experts.0.down_proj" + leaf.toStdString(), 1);
        QCOMPARE(model.faults(), "error missing-activation-scale mlp.experts.1.down_proj.weight");
        for (const float value : {0.0F, NAN, INFINITY}) {
            model.setScalar(scale, value);
            QCOMPARE(model.faults(), "error bad-activation-scale mlp.experts.1.down_proj.weight");
        }
        model.setScalar(scale, 1);
        QCOMPARE(model.faults(), "");

        model.remove(plantedKey + leaf.toStdString());
        if (model.layout.name.starts_with("ct"))
            model.settings()["config_groups"]["g"]["input_activations"]["dynamic"] =
                leaf == ".input_scale" ? Config(false) : Config("local");
        else if (model.layout.name == "fp8-tensor")
            model.settings()["activation_scheme"] = "static";
        VERIFY_CONTAINS(model.faults(), "error missing-activation-scale self_attn.k_proj.weight");
    }

    void cacheScalesMustBeThereAndUsable()
    {
        for (const std::string layout : {"fp8-tensor", "ct-fp8", "modelopt-nvfp4"}) {
            PlantedModel model(layout);
            model.settings()["kv_cache_scheme"] =
                layout == "fp8-tensor" ? Config("static") : Config{{"dynamic", false}};
            model.setScalar("model.layers.0.self_attn.k_scale", 1);
            QCOMPARE(model.faults(), "error missing-cache-scale self_attn.v_proj.weight");
            model.setScalar("model.layers.0.self_attn.v_proj.v_scale", 0);
            QCOMPARE(model.faults(), "error bad-activation-scale self_attn.v_proj.weight");
            model.setScalar("model.layers.0.self_attn.v_proj.v_scale", 1);
            QCOMPARE(model.faults(), "");
        }
    }

    void headMustSuitTheTying_data() { addLayoutRows(); }
    void headMustSuitTheTying()
    {
        PlantedModel model(QTest::currentDataTag());
        model.remove("lm_head");
        QCOMPARE(model.faults(), "warning missing-head lm_head.weight");
        model.config["architectures"] = {"LlamaModel"};
        QCOMPARE(model.faults(), "");
        model.config["tie_word_embeddings"] = true;
        QCOMPARE(model.faults(), "");
        model.addQuantized("lm_head");
        VERIFY_CONTAINS(model.faults(), "warning tied-head-quantized lm_head.weight");
    }

    void declaredLayersAndExpertsMustBeThere_data() { addLayoutRows(); }
    void declaredLayersAndExpertsMustBeThere()
    {
        PlantedModel model(QTest::currentDataTag());
        model.config["num_hidden_layers"] = 2'000'000'000;
        model.remove(plantedExpert);
        QCOMPARE(model.faults(),
                 "warning missing-layers; warning missing-experts mlp.experts.1.down_proj.weight");
        QCOMPARE(model.sides(), "2,000,000,000 layers | 1 layer");
        QCOMPARE(model.faults("model-00001-of-00002.safetensors"), "error missing-file");
    }

    void ggufCountsLayersAndExpertsToo()
    {
        const auto faultsWith = [](std::uint32_t layers, std::uint32_t experts) {
            const Scratch folder;
            writeFile(folder / "m.gguf",
                      ggufBytes({ggufPair("general.architecture", 8, ggufString("llama")),
                                 ggufPair("llama.block_count", 4, ggufNumbers(layers)),
                                 ggufPair("llama.expert_count", 4, ggufNumbers(experts))},
                                {{"blk.0.ffn_up_exps.weight", {2, 2, 2}, 0, std::string(32, '8')}}));
            std::vector<Finding> findings;
            return structureFindings(*Checkpoint::open((folder / "m.gguf").string()), findings).join("; ");
        };
        QCOMPARE(faultsWith(1, 2), "");
        QCOMPARE(faultsWith(2, 3),
                 "warning missing-layers; warning missing-experts blk.0.ffn_up_exps.weight");
    }

    void onlySomeSegmentsMayRepeat()
    {
        PlantedModel model("mlx");
        for (const char* module :
             {"base_model.model.model.a", "encoder.encoder.0.0.0.conv.conv", "vision_tower.vision_tower.a"})
            model.addValues(module);
        QCOMPARE(model.faults(), "");
        model.addValues("model.language_model.language_model.a");
        model.addValues("model.model.a");
        QCOMPARE(model.faults(), "warning repeated-segment model.language_model.language_model.a.weight; "
                                 "warning repeated-segment model.model.a.weight");

        PlantedModel inLayer("mlx");
        inLayer.addValues("model.layers.0.mlp.mlp.a");
        QCOMPARE(inLayer.faults(), "warning repeated-segment mlp.mlp.a.weight");
        PlantedModel unknown("mlx");
        unknown.config["model_type"] = "novel";
        unknown.addValues("model.model.layers.0.a");
        VERIFY_CONTAINS(unknown.faults(), "warning repeated-segment");
        unknown.config["auto_map"] = Config::object();
        QCOMPARE(unknown.faults(), "");
    }

    void gptqZeroPointsMustSuitTheVersion()
    {
        PlantedModel model("gptq");
        model.add(plantedKey, {".qzeros", "I32", {4, 32}, '\x88'});
        QCOMPARE(model.faults(), "error gptq-wrong-version self_attn.k_proj.weight");
        QCOMPARE(model.sides(), "7 | 8");
        model.settings()["checkpoint_format"] = "gptq_v2";
        QCOMPARE(model.faults().count("error gptq-wrong-version"), 4);
        QCOMPARE(model.sides(), "8 | 7");
        model.settings()["sym"] = false;
        QCOMPARE(model.faults(), "");
    }

    void fusedSetsAreQuantizedWhole_data() { addLayoutRows(true); }
    void fusedSetsAreQuantizedWhole()
    {
        PlantedModel model(QTest::currentDataTag());
        model.addValues(plantedKey);
        model.ignore("lm_head");
        model.ignore(plantedKey);
        QCOMPARE(model.faults(), "warning partly-quantized self_attn.k_proj.weight");
    }

    void fusedSetsShareAGlobalScale()
    {
        for (const char* layout : {"ct-nvfp4", "modelopt-nvfp4"}) {
            PlantedModel model(layout);
            for (const std::string side : {"q", "k", "v"})
                model.setScalar("model.layers.0.self_attn." + side + "_proj" + model.layout.parts[2].suffix,
                                side == "q" ? 5 : 2);
            QCOMPARE(model.faults(), "warning fused-scales-differ self_attn.q_proj.weight");
            VERIFY_CONTAINS(QString::fromStdString(model.findings.at(0).message), "2.5 times");
        }
    }

    void slicesMustHoldWholeTiles()
    {
        using Sizes = std::optional<std::vector<int>>;
        QCOMPARE(tensorParallelSizes(*PlantedModel("fp8-block").open()), Sizes({1, 2}));
        QCOMPARE(tensorParallelSizes(*PlantedModel("awq").open()), Sizes({1, 2, 4}));
        QCOMPARE(tensorParallelSizes(*PlantedModel("ct-nvfp4").open()), Sizes({1, 2, 4, 8, 16}));
        QCOMPARE(tensorParallelSizes(*PlantedModel("fbgemm").open()), Sizes());
        PlantedModel model("fp8-block");
        model.remove("model.layers.0.self_attn.q_proj");
        model.config["num_key_value_heads"] = 2;
        QCOMPARE(tensorParallelSizes(*model.open()), Sizes({1, 2, 4}));
    }
};

QUANTLOUPE_SUITE(StructureTest)
#include "structure_test.moc"
