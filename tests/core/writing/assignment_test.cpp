// Which tensor gets which scheme, and what the config then tells loaders.

#include "core/model/tensor_classifier.h"
#include "core/opening/checkpoint.h"
#include "core/writing/assignment.h"
#include "core/writing/split_stacks.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QRegularExpression>
#include <QTest>
#include <nlohmann/json.hpp>

namespace quantloupe::test {
namespace {

using NamedShapes = std::vector<std::pair<std::string, Shape>>;

class HeaderOnlyTensor final : public Tensor {
public:
    using Tensor::Tensor;
    void decode(const Rect& /*rect*/, float* /*out*/, DecodeContext& /*context*/) const override
    {
        throw std::logic_error("Assigning schemes reads no values.");
    }
};

constexpr const char* untiedLlama = R"({"model_type": "llama", "tie_word_embeddings": false})";

Checkpoint headersOf(const NamedShapes& shapes, const char* config = untiedLlama, bool isQuantized = false)
{
    Checkpoint checkpoint{.title = "model",
                          .config = std::make_shared<Config>(parseConfig(config, "config"))};
    checkpoint.model = ModelDescription::read(*checkpoint.config, {});
    TensorClassifier classifier(checkpoint.model);
    for (const auto& [name, shape] : shapes) {
        checkpoint.tensors.push_back(
            std::make_shared<HeaderOnlyTensor>(TensorInfo{.name = name,
                                                          .shape = shape,
                                                          .dtype = "BF16",
                                                          .quantized = isQuantized,
                                                          .role = classifier.roleOf(name, shape)}));
    }
    return checkpoint;
}

NamedShapes llamaShapes(int layers, int experts = 0, std::int64_t inner = 512)
{
    NamedShapes shapes{{"lm_head.weight", {1024, 256}}, {"model.embed_tokens.weight", {1024, 256}}};
    for (int layer = 0; layer < layers; ++layer) {
        const std::string prefix = "model.layers." + std::to_string(layer);
        shapes.push_back({prefix + ".input_layernorm.weight", {256}});
        for (int expert = 0; expert < std::max(experts, 1); ++expert) {
            const std::string mlp =
                prefix + (experts > 0 ? ".mlp.experts." + std::to_string(expert) : ".mlp");
            shapes.push_back({mlp + ".down_proj.weight", {256, inner}});
            shapes.push_back({mlp + ".gate_proj.weight", {inner, 256}});
            shapes.push_back({mlp + ".up_proj.weight", {inner, 256}});
        }
        if (experts > 0)
            shapes.push_back({prefix + ".mlp.gate.weight", {experts, 256}});
        for (const char* name : {"k", "o", "q", "v"})
            shapes.push_back({prefix + ".self_attn." + name + "_proj.weight", {256, 256}});
    }
    return shapes;
}

SchemeChoice choiceOf(const char* scheme, std::vector<std::string> rules = {}, std::string layout = {})
{
    return {.scheme = parseScheme(scheme), .rules = std::move(rules), .layout = std::move(layout)};
}

SchemeChoice aimedAt(const char* target, SchemeChoice choice)
{
    choice.target = target;
    return choice;
}

QString workingLoaders(const Assignments& assigned)
{
    QStringList names;
    for (const std::string& name : namesOfWorkingLoaders(assigned.loaders))
        names << QString::fromStdString(name);
    return names.join(' ');
}

/// For each tensor with `part` in its name, its scheme or "-".
QString schemesAt(const Assignments& assigned, const char* part = "")
{
    QStringList schemes;
    for (const Assignment& tensor : assigned.tensors) {
        if (tensor.tensor->info().name.find(part) != std::string::npos)
            schemes << (tensor.scheme ? QString::fromStdString(tensor.scheme->text) : "-");
    }
    return schemes.join(' ');
}

QString assignmentFindings(const Assignments& assigned)
{
    QString text;
    for (const Finding& finding : assigned.findings)
        text += QString::fromStdString(std::string(spellingOf(finding.code)) + ": " + finding.message + '\n');
    return text;
}

Config declaredSettings(const Checkpoint& checkpoint, const SchemeChoice& choice)
{
    const Assignments assigned = assignSchemes(checkpoint, choice);
    Config config = *checkpoint.config;
    Metadata metadata;
    assigned.layout->declare(assigned.tensors, checkpoint.model, config, metadata);
    return configMember(config, "quantization_config");
}

QString assignmentRefusal(const Checkpoint& checkpoint, const SchemeChoice& choice)
{
    return refusal(Error::Kind::Usage, [&] { assignSchemes(checkpoint, choice); });
}

/// The bits of each config group with a pattern for `module`.
QString bitsOfGroupsFor(const Config& settings, const QString& module)
{
    QStringList bits;
    for (const Config& group : settings.at("config_groups")) {
        for (const Config& target : group.at("targets")) {
            const QString pattern = QString::fromStdString(target.get<std::string>());
            if (pattern.startsWith("re:") &&
                QRegularExpression('^' + pattern.mid(3)).match(module).hasMatch())
                bits << QString::number(group.at("weights").at("num_bits").get<int>());
        }
    }
    return bits.join(' ');
}

} // namespace

class AssignmentTest : public QObject {
    Q_OBJECT

private slots:
    void onlyLinearLayersAreQuantized()
    {
        NamedShapes kept{
            {"model.conv.weight", {64, 64, 3}}, {"model.A_log", {64, 64}}, {"a.weight", {0, 64}}};
        for (const char* module :
             {"lm_head", "shared", "bert.embeddings.position_embeddings", "model.embed_tokens.0", "score",
              "encoder.block.0.layer.0.SelfAttention.relative_attention_bias", "model.layers.0.mlp.gate",
              "model.layers.0.mlp.shared_expert_gate", "vision_tower.layers.0.fc1", "mtp.layers.0.fc",
              "multi_modal_projector.linear_1", "model.layers.0.linear_attn.in_proj_a",
              "model.layers.0.lora_A"})
            kept.push_back({std::string(module) + ".weight", {64, 64}});
        kept.push_back({"cls.predictions.decoder.weight", {99, 64}});
        kept.push_back({"model.layers.0.mlp.gate_proj.weight", {99, 64}});
        const Checkpoint model = headersOf(kept, R"({"model_type": "x", "vocab_size": 99})");
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("int8:channel"))),
                 QString("- ").repeated(std::ssize(kept) - 1) + "int8:channel");
    }

    void bareMatricesAreQuantizedEachOnItsOwn()
    {
        const Checkpoint file = headersOf(
            {{"b0", {64}}, {"layers.0.weight", {64, 64}}, {"w1", {64, 64}}, {"w3", {64, 64}}}, "{}");
        QCOMPARE(schemesAt(assignSchemes(file, choiceOf("nvfp4", {"w3=keep"}))), "- nvfp4 nvfp4 -");
    }

    void comfyUiTakesTheDiffusionModelAlone()
    {
        const Checkpoint file = headersOf({{"first_stage_model.mid.q.weight", {64, 64}},
                                           {"model.diffusion_model.blocks.0.attn1.to_k.weight", {64, 64}},
                                           {"model.diffusion_model.blocks.0.attn1.to_q.weight", {64, 64}},
                                           {"model.diffusion_model.blocks.0.scale_shift_table", {6, 64}}},
                                          "{}");
        QCOMPARE(schemesAt(assignSchemes(file, choiceOf("e4m3:tensor", {"*to_k*=keep"}, "ComfyUI"))),
                 "- - e4m3:tensor -");
    }

    void nothingToQuantizeIsRefused()
    {
        const Checkpoint gpt2 = headersOf({{"h.0.attn.c_attn.weight", {64, 192}}, {"wte.weight", {99, 64}}},
                                          R"({"model_type": "gpt2"})");
        VERIFY_CONTAINS(assignmentRefusal(gpt2, choiceOf("fp8")),
                        "c_attn.weight, for one, is stored inputs first");
        VERIFY_CONTAINS(assignmentRefusal(headersOf({{"a.weight", {64, 576}}}), choiceOf("int4:group128")),
                        "group64 fits");
    }

    void layoutsRefuseWhatTheyCannotHold()
    {
        const Checkpoint model = headersOf(llamaShapes(1));
        QCOMPARE(assignSchemes(model, choiceOf("FP8")).layout->name, "fp8");
        QCOMPARE(assignSchemes(model, choiceOf("e4m3:block128x128")).layout->name, "compressed-tensors");
        QCOMPARE(assignSchemes(model, choiceOf("fp8", {"*o_proj*=nvfp4"})).layout->name,
                 "compressed-tensors");
        for (const char* scheme : {"nf4", "mxfp4", "e5m2:tensor", "e4m3fnuz:channel", "e4m3:unscaled",
                                   "int8:unscaled", "int8:block64x64", "e2m1:group16", "e4m3:group32"})
            VERIFY_CONTAINS(assignmentRefusal(model, choiceOf(scheme)), "It holds e4m3 by tensor");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("int8:channel", {}, "fp8")),
                        "--layout compressed-tensors");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {}, "comfyui")), "It holds e4m3:tensor");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {}, "gguf")), "It holds q8_0, q4_0");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("q8_0", {}, "fp8")), "--layout gguf holds");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {}, "onnx")),
                        "fp8, compressed-tensors, comfyui, gguf");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"*o_proj*=e4m3:block64x64"}, "fp8")),
                        "one size");
    }

    void fusedSetsMoveTogether()
    {
        const Checkpoint model = headersOf(llamaShapes(1));
        const auto attention = [&](const SchemeChoice& choice) {
            return schemesAt(assignSchemes(model, choice), "attn");
        };
        QCOMPARE(attention(choiceOf("fp8", {"*v_proj*=nvfp4"})), "nvfp4 fp8 nvfp4 nvfp4");
        QCOMPARE(attention(choiceOf("fp8", {"*attn*=nvfp4", "*v_proj*=KEEP"})), "- nvfp4 - -");
        VERIFY_CONTAINS(assignmentFindings(assignSchemes(model, choiceOf("fp8", {"*v_proj*=keep"}))),
                        "fused-together");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"*q_proj*=keep", "*v_proj*=nvfp4"})),
                        "one scheme");

        SchemeChoice filtered = choiceOf("fp8");
        filtered.filter.exclude = {"*k_proj*"};
        QCOMPARE(attention(filtered), "- fp8 - -");
        filtered.filter = {.include = {"*k_proj*"}};
        QCOMPARE(attention(filtered), "fp8 - fp8 fp8");
    }

    void expertsShareASchemeButNotAScale()
    {
        const Checkpoint model = headersOf(llamaShapes(1, 2));
        const Assignments assigned =
            assignSchemes(model, aimedAt("vllm", choiceOf("fp8", {"*experts.1.down*=nvfp4"})));
        QCOMPARE(schemesAt(assigned, "mlp"), "nvfp4 nvfp4 nvfp4 nvfp4 nvfp4 nvfp4 -");
        std::vector<std::size_t> sets;
        for (const Assignment& tensor : std::span(assigned.tensors).subspan(3, 6))
            sets.push_back(tensor.fusedSet);
        QCOMPARE(sets, (std::vector<std::size_t>{3, 4, 4, 6, 7, 7}));
        VERIFY_CONTAINS(assignmentFindings(assigned), "loader-limit: transformers");
    }

    void onlyARuleAimedAtTheHeadQuantizesIt()
    {
        const Checkpoint model = headersOf(llamaShapes(1));
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("fp8", {"*=nvfp4"})), "lm_head"), "-");
        const Config settings = declaredSettings(model, choiceOf("nvfp4", {"lm_head*=nvfp4"}));
        QCOMPARE(bitsOfGroupsFor(settings, "lm_head"), "4");
        QVERIFY(settings.at("ignore").empty());
        const Checkpoint tied =
            headersOf(llamaShapes(1), R"({"model_type": "llama", "tie_word_embeddings": true})");
        VERIFY_CONTAINS(assignmentRefusal(tied, choiceOf("fp8", {"lm_head*=nvfp4"})), "tied");
    }

    void badRulesAreRefused()
    {
        const Checkpoint model = headersOf(llamaShapes(1));
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"o_proj=keep"})), "matches no tensor");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"*o_proj*"})), "GLOB=SCHEME");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"*layernorm*=fp8"})), "is a vector");
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("fp8", {"*o_proj* = int8:channel:scale=bf16"})),
                           "o_proj"),
                 "int8:channel:scale=bf16");
    }

    void plansNameTensors()
    {
        const Checkpoint model = headersOf(llamaShapes(1));
        const auto planOf = [](std::vector<PlannedTensor> tensors) {
            return SchemeChoice{.plan = Plan{.tensors = std::move(tensors)}};
        };
        const PlannedTensor query{"model.layers.0.self_attn.q_proj.weight", "nvfp4"};
        const Assignments assigned =
            assignSchemes(model, planOf({query, {"model.embed_tokens.weight", "keep"}}));
        QCOMPARE(schemesAt(assigned, "_proj"), "- - - nvfp4 - nvfp4 nvfp4");
        VERIFY_CONTAINS(assignmentFindings(assigned),
                        "not-in-plan: Left unquantized, as the plan omits them: 4 tensors");
        VERIFY_CONTAINS(assignmentRefusal(model, planOf({query, {"other.weight", "fp8"}})), "other.weight");
        VERIFY_CONTAINS(assignmentRefusal(model, planOf({query, {query.name, "fp8"}})), "two schemes");
        VERIFY_CONTAINS(assignmentRefusal(model, planOf({{"model.layers.0.input_layernorm.weight", "fp8"}})),
                        "a vector");
        VERIFY_CONTAINS(
            assignmentRefusal(model, planOf({query, {"model.layers.0.self_attn.k_proj.weight", "fp8"}})),
            "one scheme");
    }

    void shapesThatDoNotFitAreKeptAndListed()
    {
        const Checkpoint model = headersOf(llamaShapes(2, 0, 320));
        const Assignments grouped = assignSchemes(model, choiceOf("int4:group128"));
        QCOMPARE(schemesAt(grouped, "down_proj"), "- -");
        QCOMPARE(grouped.findings.size(), 1);
        VERIFY_CONTAINS(assignmentFindings(grouped), "2 tensors");
        QCOMPARE(declaredSettings(model, choiceOf("int4:group128")).at("ignore").dump(),
                 R"(["lm_head","model.layers.0.mlp.down_proj","model.layers.1.mlp.down_proj"])");
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("e4m3:block128x128")), "0.mlp"), "- - -");
    }

    void raggedBlocksAreWrittenInTheFp8Layout()
    {
        const Checkpoint model = headersOf(llamaShapes(1, 0, 320));
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("fp8")), "mlp"), "fp8 fp8 fp8");
        const Checkpoint ragged = headersOf({{"a.weight", {576, 1536}}});
        const Assignments assigned = assignSchemes(ragged, choiceOf("fp8"));
        QCOMPARE(schemesAt(assigned), "fp8");
        VERIFY_CONTAINS(assignmentFindings(assigned), "e4m3:block64x64 --layout fp8");
    }

    void fp8ListsEveryKeptLayerTwice()
    {
        NamedShapes shapes = llamaShapes(1, 2);
        shapes.erase(shapes.begin());
        const Config settings = declaredSettings(headersOf(shapes), choiceOf("fp8"));
        QCOMPARE(settings.at("modules_to_not_convert").dump(), R"(["lm_head","model.layers.0.mlp.gate"])");
        QCOMPARE(settings.at("ignored_layers").dump(), settings.at("modules_to_not_convert").dump());
        QCOMPARE(settings.at("weight_block_size").dump(), "[128,128]");
    }

    void aKeptNameThatEndsAnotherKeepsThatToo()
    {
        NamedShapes shapes = llamaShapes(1);
        shapes.push_back({"model.layers.0.mlp.gate.weight", {8, 256}});
        shapes.push_back({"layers.0.mlp.down_proj.weight", {256, 512}});
        const Checkpoint model = headersOf(shapes);
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("fp8", {"layers.*=keep"})), "mlp"), "- fp8 fp8 - -");
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("nvfp4", {"layers.*=keep"})), "mlp"),
                 "nvfp4 nvfp4 nvfp4 - -");
    }

    void stacksAndQuantizedInputsAreWarnedOf()
    {
        const NamedShapes shapes{{"model.layers.0.mlp.experts.down_proj", {3, 128, 128}},
                                 {"model.layers.0.self_attn.o_proj.weight", {128, 128}}};
        const Checkpoint model = headersOf(shapes, untiedLlama, true);
        const QString findings = assignmentFindings(assignSchemes(model, choiceOf("fp8")));
        VERIFY_CONTAINS(findings, QRegularExpression("experts-kept.*75.0% of the weights"));
        VERIFY_CONTAINS(findings, "requantized");
        QCOMPARE(declaredSettings(model, choiceOf("fp8")).at("ignored_layers").dump(),
                 R"(["lm_head","model.layers.0.mlp.experts"])");
    }

    void aRuleQuantizesStacksInTheFp8Layout()
    {
        const Checkpoint model = headersOf({{"model.layers.0.mlp.experts.down_proj", {3, 256, 128}}});
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"*.experts.*=fp8"})), "--target vllm");
        const Assignments assigned =
            assignSchemes(model, aimedAt("vllm", choiceOf("fp8", {"*.experts.*=fp8"})));
        QCOMPARE(schemesAt(assigned), "fp8");
        VERIFY_CONTAINS(assignmentFindings(assigned), "loader-limit: transformers silently misreads");
        const auto arrays = assigned.layout->arraysOf(model.tensors[0]->info(), parseScheme("fp8"));
        QCOMPARE(arrays.back().array.shape, (Shape{3, 2, 1}));
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("fp8", {"*.experts.*=nvfp4"})), "only the fp8");
    }

    void anUnknownFamilyKeepsAllButTheStandardProjections()
    {
        NamedShapes shapes = llamaShapes(1);
        for (const char* module : {"model.layers.0.mixer.table", "merger.mlp.0"})
            shapes.push_back({std::string(module) + ".weight", {256, 256}});
        const Assignments assigned =
            assignSchemes(headersOf(shapes, R"({"model_type": "new"})"), choiceOf("fp8"));
        QCOMPARE(schemesAt(assigned), "- - - fp8 fp8 fp8 fp8 fp8 fp8 fp8 - -");
        QCOMPARE(workingLoaders(assigned), "");
        VERIFY_CONTAINS(assignmentFindings(assigned), "The family new is unverified");
        QCOMPARE(workingLoaders(assignSchemes(headersOf(llamaShapes(1)), choiceOf("fp8"))),
                 "vllm transformers");
    }

    void whatALoaderMisreadsNeedsAnotherTarget()
    {
        const Checkpoint model = headersOf(llamaShapes(2, 2));
        for (const SchemeChoice& choice :
             {choiceOf("nvfp4"), choiceOf("int4:group128:asym"), choiceOf("e4m3:block128x128"),
              choiceOf("int4:group128", {"*1.mlp.experts*=int8:channel"})}) {
            VERIFY_CONTAINS(
                assignmentRefusal(model, choice),
                QRegularExpression("transformers silently misreads.*--target vllm.*--scheme int4:group128"));
            VERIFY_CONTAINS(assignmentRefusal(model, aimedAt("transformers", choice)), "misreads");
            QVERIFY(!workingLoaders(assignSchemes(model, aimedAt("vllm", choice))).contains("transformers"));
        }
        VERIFY_CONTAINS(assignmentRefusal(model, aimedAt("vllm", choiceOf("int8:tensor"))),
                        "vLLM does not load");
        VERIFY_CONTAINS(assignmentRefusal(model, aimedAt("ollama", choiceOf("fp8"))), "vllm or transformers");
        VERIFY_CONTAINS(
            assignmentRefusal(headersOf(llamaShapes(1), R"({"model_type": "t5"})"), choiceOf("nvfp4")),
            QRegularExpression("vLLM does not load.*transformers does not load.*--scheme fp8"));
    }

    void partialBlocksAreKeptWhereALoaderWouldMisreadThem()
    {
        const Checkpoint model = headersOf(llamaShapes(1, 0, 160));
        QCOMPARE(schemesAt(assignSchemes(model, choiceOf("fp8")), "mlp"), "- - -");
        QCOMPARE(schemesAt(assignSchemes(model, aimedAt("vllm", choiceOf("fp8"))), "mlp"), "fp8 - -");
    }

    void stacksAreSplitForTheLoadersThatReadThat()
    {
        const NamedShapes shapes{{"model.layers.0.block_sparse_moe.input_linear.weight", {2, 256, 128}},
                                 {"model.layers.0.block_sparse_moe.output_linear.weight", {2, 128, 128}},
                                 {"model.layers.0.self_attn.o_proj.weight", {128, 128}}};
        const Checkpoint model = headersOf(shapes, R"({"model_type": "granitemoe"})");
        VERIFY_CONTAINS(assignmentFindings(assignSchemes(model, choiceOf("fp8"))),
                        "--target vllm quantizes the experts");
        QCOMPARE(declaredSettings(model, choiceOf("fp8")).at("ignored_layers").dump(),
                 R"(["lm_head","model.layers.0.block_sparse_moe.experts"])");

        const Assignments assigned = assignSchemes(model, aimedAt("vllm", choiceOf("nvfp4")));
        const SplitAssignments stored(assigned.tensors);
        QCOMPARE(stored.tensors().size(), 7);
        const Assignment& up = stored.tensors()[3];
        QCOMPARE(up.tensor->info().name, "model.layers.0.block_sparse_moe.experts.1.up_proj.weight");
        QCOMPARE(up.tensor->info().shape, (Shape{128, 128}));
        QCOMPARE(up.fusedSet, 2);
    }

    void vllmTakesAnUntiedEmbeddingInIntegers()
    {
        const Checkpoint model = headersOf(llamaShapes(1));
        const SchemeChoice choice = choiceOf("int4:group128", {"*embed*=int8:channel"});
        QCOMPARE(workingLoaders(assignSchemes(model, choice)), "vllm");
        VERIFY_CONTAINS(assignmentRefusal(model, aimedAt("transformers", choice)), "a quantized embedding");
        VERIFY_CONTAINS(assignmentRefusal(model, choiceOf("nvfp4", {"*embed*=nvfp4"})), "symmetric int2");
        VERIFY_CONTAINS(assignmentRefusal(headersOf(llamaShapes(1), R"({"model_type": "llama"})"), choice),
                        "tied");
    }

    void comfyUiGetsNoNamesThatItConverts()
    {
        const SchemeChoice choice = aimedAt("comfyui", choiceOf("e4m3:tensor"));
        for (const char* name :
             {"single_transformer_blocks.0.attn.to_q.weight", "noise_refiner.0.attention.to_k.weight",
              "down_blocks.0.attentions.0.transformer_blocks.0.attn1.to_q.weight"})
            VERIFY_CONTAINS(assignmentRefusal(headersOf({{name, {64, 64}}}, "{}"), choice),
                            "diffusers' names");
        const Checkpoint native = headersOf({{"double_blocks.0.img_attn.qkv.weight", {192, 64}}}, "{}");
        const Assignments assigned = assignSchemes(native, choice);
        QCOMPARE(workingLoaders(assigned), "comfyui");
        QCOMPARE(assigned.layout->arraysOf(native.tensors[0]->info(), *choice.scheme).back().constant,
                 R"({"format": "float8_e4m3fn", "full_precision_matrix_mult": true})");
    }

    void deepSeekV4StatesTheTypeOfItsExperts()
    {
        const Checkpoint model =
            headersOf(llamaShapes(1, 2), R"({"model_type": "deepseek_v4", "expert_dtype": "fp4"})");
        const Assignments assigned = assignSchemes(model, choiceOf("fp8"));
        Config config = *model.config;
        Metadata metadata;
        assigned.layout->declare(assigned.tensors, model.model, config, metadata);
        QCOMPARE(config.at("expert_dtype").dump(), R"("fp8")");
    }

    void aScaleMayNotTakeATensorsName()
    {
        VERIFY_CONTAINS(
            assignmentRefusal(headersOf({{"w", {64, 64}}, {"w_scale", {64}}}, "{}"), choiceOf("nvfp4")),
            "w_scale");
    }

    void towersAreNotTargetedUnderAnyPrefix()
    {
        const Checkpoint model = headersOf({{"language_model.model.layers.0.mlp.fc1.weight", {64, 64}},
                                            {"vision_tower.layers.0.mlp.fc1.weight", {64, 64}}});
        const Config settings = declaredSettings(model, choiceOf("nvfp4"));
        QCOMPARE(bitsOfGroupsFor(settings, "model.language_model.layers.0.mlp.fc1"), "4");
        QCOMPARE(bitsOfGroupsFor(settings, "model.vision_tower.layers.0.mlp.fc1"), "");
    }

    void aLargeMixedConfigIsSmallAndExact()
    {
        const Checkpoint model = headersOf(llamaShapes(60, 560));
        const SchemeChoice choice =
            aimedAt("vllm", choiceOf("int4:group128", {"*layers.1?.*=int8:channel", "*layers.[25].*=keep",
                                                       "*3.self_attn.o*=fp8"}));
        const Config settings = declaredSettings(model, choice);
        QCOMPARE_GT(model.tensors.size(), 100'000);
        QCOMPARE_LT(settings.dump().size(), 20'000);
        QCOMPARE(settings.at("format").dump(), R"("mixed-precision")");
        QCOMPARE(bitsOfGroupsFor(settings, "model.layers.1.mlp.experts.559.up_proj"), "4");
        QCOMPARE(bitsOfGroupsFor(settings, "model.layers.12.mlp.experts.0.up_proj"), "8");
        QCOMPARE(bitsOfGroupsFor(settings, "model.layers.2.mlp.experts.0.up_proj"), "");
        QCOMPARE(bitsOfGroupsFor(settings, "model.layers.23.self_attn.o_proj"), "8");
        QCOMPARE(bitsOfGroupsFor(settings, "model.layers.23.self_attn.q_proj"), "4");
        QCOMPARE(bitsOfGroupsFor(settings, "model.layers.23.mlp.gate"), "");
    }
};

QUANTLOUPE_SUITE(AssignmentTest)

} // namespace quantloupe::test

#include "assignment_test.moc"
#include "core/model/tensor_classifier.h"
