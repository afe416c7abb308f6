// Faults that show only against the model's family, config or tokenizer. Each is planted in a sound model.

#include "core/checks/check.h"
#include "core/compute/backends.h"
#include "tests/support/small_llama.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

class WholeModelTest : public QObject {
    Q_OBJECT

    static constexpr const char* down = "model.layers.1.mlp.down_proj.weight";

    QString checked(const Checkpoint& checkpoint)
    {
        m_findings = check(checkpoint, {}, {.backend = openBackend({.device = "cpu"})}).findings;
        return findingLines(m_findings);
    }
    QString message() const { return QString::fromStdString(m_findings.at(0).message); }

    QString inFolder()
    {
        const Scratch scratch;
        return checked(*m_model.save(scratch.path()));
    }

    QString inGguf()
    {
        const Scratch scratch;
        return checked(*m_model.saveGguf(scratch / "model.gguf"));
    }

    void quantizeWithGptq(const std::string& module, char codes)
    {
        const Shape shape = m_model.weights.extract(module + ".weight").mapped().shape;
        const std::int64_t groups = shape[1] / 32;
        m_model.otherArrays.insert(
            m_model.otherArrays.end(),
            {{module + ".qweight",
              "I32",
              {shape[1] / 8, shape[0]},
              std::string(elementCount(shape) / 2, codes)},
             {module + ".qzeros", "I32", {groups, shape[0] / 8}, std::string(groups * shape[0] / 2, 0x77)},
             floatTensor(module + ".scales", {groups, shape[0]}, std::vector(groups * shape[0], 0.01F),
                         DType::F16)});
        m_model.config["quantization_config"].update(nlohmann::json::parse(
            R"({"quant_method": "gptq", "bits": 4, "group_size": 32, "sym": true, "checkpoint_format": "gptq"})"));
    }

    void makeLayerOneSparse()
    {
        std::erase_if(m_model.weights,
                      [](const auto& entry) { return entry.first.starts_with("model.layers.1.mlp"); });
        m_model.config.update(
            {{"model_type", "qwen2_moe"}, {"num_experts", 2}, {"moe_intermediate_size", 32}});
        m_model.set("model.layers.1.mlp.gate.weight", {2, 64});
        for (const std::string expert : {"model.layers.1.mlp.experts.0.", "model.layers.1.mlp.experts.1."}) {
            m_model.set(expert + "gate_proj.weight", {32, 64});
            m_model.set(expert + "up_proj.weight", {32, 64});
            m_model.set(expert + "down_proj.weight", {64, 32});
        }
    }

    SmallLlama m_model;
    std::vector<Finding> m_findings;

private slots:
    void init() { m_model = {}; }

    void aSoundModelHasNoFinding()
    {
        QCOMPARE(inFolder(), "");
        QCOMPARE(inGguf(), "");
    }

    void everyAbsentTensorIsNamed()
    {
        for (const auto& [name, weight] : SmallLlama().weights) {
            m_model = {};
            m_model.weights.erase(name);
            const bool isHead = name == "lm_head.weight";
            QCOMPARE(inFolder().toStdString(),
                     (isHead ? "warning missing-head " : "error missing-tensor ") + name);
            QCOMPARE(inGguf().toStdString(), isHead ? "" : "error missing-tensor " + weight.ggufName);
        }
    }

    void aModelOfOneTensorIsAnError()
    {
        std::erase_if(m_model.weights,
                      [](const auto& entry) { return entry.first != "model.embed_tokens.weight"; });
        QCOMPARE(inFolder(), "warning missing-head lm_head.weight\nerror missing-tensor model.norm.weight\n"
                             "error missing-tensor");
    }

    void writersLearnWhatIsAbsent()
    {
        const Scratch scratch;
        m_model.weights.erase(down);
        m_model.set("model.norm.weight", {0});
        m_model.set("lm_head.weight", {7, 64});
        QCOMPARE(findingLines(findAbsentModules(*m_model.save(scratch.path()))),
                 QString("error empty-tensor model.norm.weight\nerror tensor-shape lm_head.weight\n"
                         "error missing-tensor ") +
                     down);
    }

    void anUnknownFamilyIsHeldAgainstItsOtherLayers()
    {
        m_model.config["model_type"] = "novel";
        m_model.weights.erase("model.layers.1.self_attn.k_proj.weight"); // Layers may share keys.
        QCOMPARE(inFolder(), "");
        m_model.weights.erase(down);
        QCOMPARE(inFolder(), QString("error missing-tensor ") + down);
    }

    void absenceNeedsAConfigWithSizes()
    {
        m_model.weights.erase(down);
        m_model.config = {{"model_type", "llama"}};
        QCOMPARE(inFolder(), "");
    }

    void draftsAndOtherNamesAreNotJudged()
    {
        m_model.weights.erase("model.norm.weight");
        m_model.set("fc.weight", {64, 128});
        QCOMPARE(inFolder(), "");

        m_model = {}; // As Mistral's own files have them.
        m_model.rename("model.", "");
        m_model.rename("embed_tokens", "tok_embeddings");
        m_model.rename("self_attn.", "attention.w");
        QCOMPARE(inFolder(), "");
    }

    void aMisspelledEmbeddingIsAbsent()
    {
        m_model.config["model_type"] = "nemotron_h";
        m_model.rename("model.", "backbone.");
        m_model.rename("backbone.norm", "backbone.norm_f");
        m_model.rename("embed_tokens", "embedding");
        QCOMPARE(inFolder(), "error missing-tensor backbone.embeddings.weight");
    }

    void ungatheredWeightsAreEmpty()
    {
        m_model.set(down, {0});
        QCOMPARE(inFolder(), QString("error empty-tensor ") + down);
        m_model.config = nlohmann::json::object();
        QCOMPARE(inFolder(), QString("error empty-tensor ") + down);
    }

    void shapesFollowTheConfig()
    {
        m_model.set(down, {64, 48});
        QCOMPARE(inFolder(), QString("error tensor-shape ") + down);
        QCOMPARE(m_findings[0].expected, "[64, 96]");
        QCOMPARE(inGguf(), "error tensor-shape blk.1.ffn_down.weight");
    }

    void aGgufMustStateAnUnusualHeadSize()
    {
        for (const std::string attention : {"model.layers.0.self_attn.", "model.layers.1.self_attn."}) {
            m_model.set(attention + "q_proj.weight", {128, 64});
            m_model.set(attention + "k_proj.weight", {32, 64});
            m_model.set(attention + "v_proj.weight", {32, 64});
            m_model.set(attention + "o_proj.weight", {64, 128});
        }
        QCOMPARE(inGguf().count("error tensor-shape"), 8);
        m_model.ggufCounts["llama.attention.key_length"] = 16;
        QCOMPARE(inGguf(), "");
    }

    void expertsAreHeldAgainstTheConfig()
    {
        makeLayerOneSparse();
        QCOMPARE(inFolder(), "");
        m_model.set("model.layers.1.mlp.experts.1.up_proj.weight", {64, 32});
        m_model.weights.erase("model.layers.1.mlp.experts.0.down_proj.weight");
        m_model.weights.erase("model.layers.1.mlp.experts.1.down_proj.weight");
        QCOMPARE(inFolder(), "error tensor-shape model.layers.1.mlp.experts.1.up_proj.weight\n"
                             "error missing-tensor model.layers.1.mlp.experts.down_proj.weight");
    }

    void aNormOfZerosIsSoundOnlyWhereOneIsAdded()
    {
        std::ranges::fill(m_model.weights["model.norm.weight"].values, 0);
        QCOMPARE(inFolder(), "warning zero-weight model.norm.weight");
        QCOMPARE(inGguf(), "warning zero-weight output_norm.weight");
        m_model.config["model_type"] = "gemma";
        QCOMPARE(inFolder(), "");
    }

    void wrappersOfTrainingAreNamed()
    {
        for (const std::string wrapper : {"_orig_module.", "_orig_mod.", "_fsdp_wrapped_module."}) {
            m_model = {};
            m_model.rename("layers.1.", "layers.1." + wrapper);
            QCOMPARE(inFolder().count("error wrapped-names"), 9);
            QCOMPARE(m_findings.size(), 9);
        }
    }

    void aRunOfGarbageIsNoOutlier()
    {
        m_model.dtype = DType::F16;
        std::vector<float>& values = m_model.weights[down].values;
        values[500] = 300;
        QCOMPARE(inFolder(), "");
        std::ranges::copy(std::array{900.0F, 0.001F, -4e4F, 2.0F, 77.0F, 6e3F}, &values[(10 * 96) + 40]);
        QCOMPARE(inFolder(), QString("warning absurd-values ") + down);
        VERIFY_CONTAINS(message(), "starts at [10, 40]");
    }

    void aListOfQuantizedModulesMustBeWhole()
    {
        m_model.config["quantization_config"]["modules_in_block_to_quantize"] = {
            nlohmann::json::array({"mlp.down_proj"})};
        quantizeWithGptq("model.layers.1.mlp.down_proj", 0x19);
        QCOMPARE(inFolder(), "");
        quantizeWithGptq("model.layers.1.self_attn.o_proj", 0x19);
        QCOMPARE(inFolder(), "warning unlisted-module model.layers.1.self_attn.o_proj.weight");
    }

    void codesThatWereNeverPackedAreFound()
    {
        m_model.config["quantization_config"]["modules_in_block_to_quantize"] = {"mlp.down_proj"};
        quantizeWithGptq("model.layers.1.mlp.down_proj", 0);
        QCOMPARE(inFolder(), QString("warning zero-weight ") + down);
        VERIFY_CONTAINS(message(), "All 6,144 codes");
    }

    void aRouterWithParametersOfItsOwnIsNoLinearLayer()
    {
        makeLayerOneSparse();
        m_model.config["quantization_config"] = {{"quant_method", "fp8"},
                                                 {"ignored_layers", {"lm_head", "self_attn", "_proj"}}};
        VERIFY_CONTAINS(inFolder(), "warning not-ignored model.layers.1.mlp.gate.weight");
        m_model.set("model.layers.1.mlp.gate.e_score_correction_bias", {2});
        QVERIFY(!inFolder().contains("not-ignored"));
    }

    void aListOfModelOptMayNameLayersThatStayInFp8()
    {
        m_model.weights.erase(down);
        m_model.otherArrays = {{down, "F8_E4M3", {64, 96}, std::string(elementCount({64, 96}), 0x31)},
                               floatTensor(std::string(down) + "_scale_inv", {1, 1}, {0.01F})};
        m_model.config["quantization_config"] = {{"quant_method", "fp8"},
                                                 {"weight_block_size", {128, 128}},
                                                 {"ignore", {"*.mlp.*", "*.self_attn.*"}}};
        QCOMPARE(inFolder(), QString("warning ignored-but-quantized ") + down);
        m_model.config["quantization_config"]["quant_algo"] = "MIXED_PRECISION";
        QVERIFY(!inFolder().contains("ignored-but-quantized"));
    }

    void aModuleThatTransformersKeepsInF32NeedsNoEntry()
    {
        m_model.weights.clear();
        m_model.set("encoder.block.0.layer.1.DenseReluDense.wi.weight", {96, 64});
        m_model.set("encoder.block.0.layer.1.DenseReluDense.wo.weight", {64, 96});
        m_model.config = {{"model_type", "t5"}, {"quantization_config", {{"quant_method", "bitsandbytes"}}}};
        const QString lines = inFolder();
        VERIFY_CONTAINS(lines, "not-ignored encoder.block.0.layer.1.DenseReluDense.wi.weight");
        QVERIFY(!lines.contains(".wo."));
    }

    void onlySomeLayersMayAttendToAnotherInput()
    {
        m_model.config["model_type"] = "novel";
        m_model.set("model.layers.0.crossattention.attention.query.weight", {64, 64});
        QCOMPARE(inFolder(), "");
    }

    void aHeadMayBeNarrowerThanTheEmbedding()
    {
        m_model.config["model_type"] = "novel";
        m_model.rename("lm_head", "cls.predictions.decoder");
        m_model.set("cls.predictions.decoder.weight", {6, 32});
        QCOMPARE(inFolder(), "");
    }

    void aGgufsTokenizerMustLoad()
    {
        const auto fault = [&] {
            const QString lines = inGguf();
            m_model = {};
            return m_findings.size() == 1 ? lines + ": " + message() : lines;
        };
        m_model.tokens.emplace_back("<more>");
        m_model.types.push_back(3);
        VERIFY_CONTAINS(
            fault(),
            "error broken-tokenizer: The GGUF's vocabulary has 7 tokens, but token_embd.weight has 6");
        m_model.tokens[3] = "a";
        VERIFY_CONTAINS(fault(), "tokens 0 and 3 are both \"a\"");
        m_model.hasMerges = false;
        VERIFY_CONTAINS(fault(), "error broken-tokenizer: The GGUF has a BPE tokenizer but no merges");
        m_model.types.pop_back();
        VERIFY_CONTAINS(fault(), "only 5 token types");
        m_model.ggufCounts["tokenizer.ggml.eos_token_id"] = 6;
        VERIFY_CONTAINS(fault(), "warning broken-tokenizer: The GGUF's eos_token_id is 6");
    }

    void aFoldersTokenizerMustFit()
    {
        // Gemma 3 1B has such a token.
        m_model.files["tokenizer.json"]["added_tokens"].push_back(
            {{"id", 6}, {"content", "<x>"}, {"special", true}});
        QCOMPARE(inFolder(), "note broken-tokenizer");
        m_model.files["tokenizer_config.json"]["pad_token"] = "<x>";
        QCOMPARE(inFolder(), "warning broken-tokenizer");
        VERIFY_CONTAINS(message(), "1 token beyond the 6 rows");
        m_model.files.erase("tokenizer.json");
        QCOMPARE(inFolder(), "warning broken-tokenizer");
        VERIFY_CONTAINS(message(), "no file with the vocabulary");

        const Scratch scratch;
        writeFile(scratch / "tokenizer.json", R"({"model": {"vocab": {"a")");
        QCOMPARE(checked(*m_model.save(scratch.path())), "error broken-tokenizer");
    }

    void generationShouldStopAtTheEndOfATurn()
    {
        m_model.files["tokenizer_config.json"]["chat_template"] = "{{ text }}<end>";
        m_model.files["generation_config.json"]["eos_token_id"] = {4, 5};
        QCOMPARE(inFolder(), "");
        m_model.files["generation_config.json"]["eos_token_id"] = 4;
        QCOMPARE(inFolder(), "note stop-token");
    }

    void aStrayFileBesideShardsIsAWarning()
    {
        const Scratch scratch;
        const std::string shard = "model-00001-of-00001.safetensors";
        nlohmann::json index;
        for (const auto& entry : m_model.weights)
            index["weight_map"][entry.first] = shard;
        writeFile(scratch / shard, safetensorsBytes(m_model.arrays()));
        writeFile(scratch / "model.safetensors.index.json", index.dump());
        QCOMPARE(checked(*m_model.save(scratch.path())), "warning stray-weights");
    }

    void bytesAfterTheLastTensorLeaveTheRestToCheck()
    {
        const Scratch scratch;
        m_model.weights[down].values[3] = NAN;
        const std::string path = (scratch / "extra.safetensors").string();
        writeFile(path, safetensorsBytes(m_model.arrays()) + "tool");
        QCOMPARE(checked(*Checkpoint::salvage(path)),
                 QString("warning trailing-bytes\nerror nonfinite-weight ") + down);
        VERIFY_CONTAINS(message(), "4 bytes");
    }
};

} // namespace

QUANTLOUPE_SUITE(WholeModelTest)

} // namespace quantloupe::test

#include "whole_model_test.moc"
