#include "core/model/architecture.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/gguf_config.h"
#include "core/model/model_settings.h"

#include <cmath>

namespace quantloupe {
namespace {

/// The rotary embedding that `stated` describes, where older configs spread its settings over `settings`.
Rope readRope(const ModelSettings& settings, const Config& stated, std::int64_t headSize,
              std::string_view thetaKey = "rope_theta")
{
    if (!stated.is_null() && !stated.is_object())
        throw settings.refusal(
            "its config describes the rotary embedding with something other than an object");
    Config merged = {{"rope_theta", settings[thetaKey]},
                     {"partial_rotary_factor", settings["partial_rotary_factor"]},
                     {"max_position_embeddings", settings["max_position_embeddings"]},
                     {"original_max_position_embeddings", settings["max_position_embeddings"]}};
    if (stated.is_object())
        merged.update(stated);
    if (constexpr const char* key = "original_max_position_embeddings"; settings.has(key))
        merged[key] = settings[key];
    const ModelSettings parameters = settings.with(std::move(merged));
    const double share = std::min(parameters.number("partial_rotary_factor", 1), 1.0);
    return Rope::read(parameters, static_cast<std::int64_t>(static_cast<double>(headSize) * share));
}

const Config& statedRope(const ModelSettings& settings)
{
    return settings[settings["rope_scaling"].empty() ? "rope_parameters" : "rope_scaling"];
}

/// transformers ignores a partial_rotary_factor in most families, and other runtimes obey it.
void requireWholeRope(const Rope& rope, std::int64_t size, const ModelSettings& settings)
{
    if (rope.size() != size)
        throw settings.refusal(
            "its config sets partial_rotary_factor, on which runtimes disagree in this family");
}

void addUsualRope(Architecture& model, const ModelSettings& settings)
{
    model.rope = readRope(settings, statedRope(settings), model.headSize);
    requireWholeRope(model.rope, model.headSize, settings);
}

/// Whether each layer has the type `special` and not full attention. `usually` serves a config with no list.
std::vector<bool> layersOfType(const Architecture& model, const ModelSettings& settings,
                               std::string_view special, const std::function<bool(std::int64_t)>& usually)
{
    const Config& types = settings["layer_types"];
    if (!types.is_null() && (!types.is_array() || types.size() != model.layers.size()))
        throw settings.refusal("its config's layer_types does not have an entry for each layer");
    std::vector<bool> marks;
    for (std::int64_t layer = 0; layer < std::ssize(model.layers); ++layer) {
        marks.push_back(types.is_null() ? usually(layer) : types[layer] == std::string(special));
        if (!types.is_null() && !marks.back() && types[layer] != "full_attention")
            throw settings.with({{"layer_types", types[layer]}}).unimplemented("layer_types");
    }
    return marks;
}

void slideAllLayers(Architecture& model, const ModelSettings& settings)
{
    for (LayerDesign& layer : model.layers)
        layer.slidingWindow = settings.count("sliding_window");
}

void scaleAttention(Architecture& model, double scale)
{
    for (LayerDesign& layer : model.layers)
        layer.attentionScale = static_cast<float>(scale);
}

/// Makes every layer one of experts. transformers takes their number under either name.
void addExperts(Architecture& model, const ModelSettings& settings, std::string_view countKey,
                std::string_view widthKey)
{
    Routing& routing = model.routing;
    routing.experts = settings.size(settings.has("num_local_experts") ? "num_local_experts" : countKey);
    routing.chosen = settings.size("num_experts_per_tok");
    routing.expertWidth = settings.size(widthKey);
    if (routing.experts > mostExpertsToRun)
        throw settings.refusal(
            fmt::format("it has more than {} in a layer", countText(mostExpertsToRun, "expert")));
    if (routing.chosen > routing.experts)
        throw settings.refusal("its config sends each token to more experts than there are");
    for (LayerDesign& layer : model.layers)
        layer.hasExperts = true;
}

void describeGpt2(Architecture& model, const ModelSettings& settings)
{
    model.learnsPositions = model.normsCenter = true;
    model.mayHaveAttentionBiases = model.mayHaveOtherBiases = true;
    model.gatesFeedForward = false;
    if (!settings.flag("scale_attn_weights", true))
        scaleAttention(model, 1);
    if (settings.flag("scale_attn_by_inverse_layer_idx")) {
        for (float number = 1; LayerDesign & layer : model.layers)
            layer.attentionScale /= number++;
    }
}

void describeMistral(Architecture& model, const ModelSettings& settings)
{
    // transformers would load such a model as another family, whose layers slide by turns.
    if (settings.has("layer_types"))
        throw settings.unimplemented("layer_types");
    addUsualRope(model, settings);
    slideAllLayers(model, settings);
}

void describeMixtral(Architecture& model, const ModelSettings& settings)
{
    describeMistral(model, settings);
    addExperts(model, settings, "num_experts", "intermediate_size");
}

void describePhi3(Architecture& model, const ModelSettings& settings)
{
    Config rope = statedRope(settings);
    // Phi-3's early configs have other names for LongRoPE.
    if (isAmong(configString(rope, rope.contains("rope_type") ? "rope_type" : "type"), {"su", "yarn"}))
        rope["rope_type"] = "longrope";
    model.rope = readRope(settings, rope, model.headSize);
    slideAllLayers(model, settings);
}

void describeQwen2(Architecture& model, const ModelSettings& settings)
{
    model.mayHaveAttentionBiases = true;
    addUsualRope(model, settings);
    const std::int64_t window = settings.flag("use_sliding_window") ? settings.count("sliding_window") : 0;
    const std::vector<bool> slides =
        layersOfType(model, settings, "sliding_attention",
                     [&](std::int64_t layer) { return layer >= settings.count("max_window_layers"); });
    for (std::size_t layer = 0; layer < slides.size(); ++layer)
        model.layers[layer].slidingWindow = slides[layer] ? window : 0;
}

void describeQwen3(Architecture& model, const ModelSettings& settings)
{
    describeQwen2(model, settings);
    model.mayHaveAttentionBiases = settings.flag("attention_bias");
    model.normsHeads = true;
}

void describeQwen3Moe(Architecture& model, const ModelSettings& settings)
{
    addUsualRope(model, settings);
    model.normsHeads = true;
    if (settings.flag("use_sliding_window"))
        slideAllLayers(model, settings);
    addExperts(model, settings, "num_experts", "moe_intermediate_size");
    model.routing.normalizes = settings.flag("norm_topk_prob");
    const Config& dense = settings["mlp_only_layers"];
    for (std::int64_t layer = 0; layer < std::ssize(model.layers); ++layer) {
        model.layers[layer].hasExperts = (layer + 1) % settings.size("decoder_sparse_step", 1) == 0 &&
                                         std::find(dense.begin(), dense.end(), layer) == dense.end();
    }
}

void describeQwen35(Architecture& model, const ModelSettings& settings)
{
    model.rope = readRope(settings, statedRope(settings), model.headSize);
    model.normsHeads = model.normsAddOne = model.gatesAttention = true;
    model.deltaRule = {.keyHeads = settings.size("linear_num_key_heads", 16),
                       .valueHeads = settings.size("linear_num_value_heads", 32),
                       .keySize = settings.size("linear_key_head_dim", 128),
                       .valueSize = settings.size("linear_value_head_dim", 128),
                       .convolution = settings.size("linear_conv_kernel_dim", 4)};
    if (model.deltaRule.valueHeads % model.deltaRule.keyHeads != 0)
        throw settings.refusal("its config's linear_num_key_heads does not divide linear_num_value_heads");
    const std::vector<bool> isLinear =
        layersOfType(model, settings, "linear_attention", [&](std::int64_t layer) {
            return (layer + 1) % settings.size("full_attention_interval", 4) != 0;
        });
    for (std::size_t layer = 0; layer < isLinear.size(); ++layer)
        model.layers[layer].mixer = isLinear[layer] ? Mixer::DeltaRule : Mixer::Attention;
}

void describeQwen35Moe(Architecture& model, const ModelSettings& settings)
{
    describeQwen35(model, settings);
    addExperts(model, settings, "num_experts", "moe_intermediate_size");
    model.routing.sharedWidth = settings.size("shared_expert_intermediate_size", 512);
    model.routing.gatesSharedExpert = true;
}

void addDeepSeekExperts(Architecture& model, const ModelSettings& settings)
{
    // transformers ignores these keys, but DeepSeek's own code and vLLM obey them.
    if (settings["scoring_func"] != "sigmoid")
        throw settings.unimplemented("scoring_func");
    if (settings["topk_method"] != "noaux_tc")
        throw settings.unimplemented("topk_method");
    if (settings.size("moe_layer_freq", 1) != 1)
        throw settings.unimplemented("moe_layer_freq");
    addExperts(model, settings, "n_routed_experts", "moe_intermediate_size");
    Routing& routing = model.routing;
    routing.usesSigmoid = true;
    routing.sharedWidth = routing.expertWidth * settings.count("n_shared_experts");
    routing.groups = settings.size("n_group", 1);
    routing.chosenGroups = settings.size("topk_group", 1);
    routing.normalizes = settings.flag("norm_topk_prob");
    routing.scale = static_cast<float>(settings.number("routed_scaling_factor"));
    if (routing.experts % routing.groups != 0 || routing.chosenGroups > routing.groups ||
        routing.chosen > routing.experts / routing.groups * routing.chosenGroups)
        throw settings.refusal("its config's n_group and topk_group do not fit its experts");
    for (std::int64_t layer = 0; layer < std::ssize(model.layers); ++layer)
        model.layers[layer].hasExperts = layer >= settings.count("first_k_dense_replace");
}

void describeDeepSeekV3(Architecture& model, const ModelSettings& settings)
{
    model.latent = {.queryRank = settings.count("q_lora_rank"),
                    .keyValueRank = settings.size("kv_lora_rank"),
                    .plainKeySize = settings.size("qk_nope_head_dim"),
                    .valueSize = settings.size("v_head_dim")};
    model.rope = readRope(settings, statedRope(settings), settings.size("qk_rope_head_dim"));
    requireWholeRope(model.rope, settings.size("qk_rope_head_dim"), settings);
    model.rope.isInterleaved = settings.flag("rope_interleave");
    model.headSize = model.latent.plainKeySize + model.rope.size();
    model.keyValueHeads = model.heads;
    const ModelSettings rope = settings.with(statedRope(settings));
    const double gain = yarnGain(rope.number("factor", 1), rope.number("mscale_all_dim", 0));
    scaleAttention(model, gain * gain / std::sqrt(model.headSize));
    for (LayerDesign& layer : model.layers)
        layer.mixer = Mixer::LatentAttention;
    addDeepSeekExperts(model, settings);
}

void describeGemma3(Architecture& model, const ModelSettings& settings)
{
    model.normsHeads = model.normsAddOne = model.normsBranches = true;
    model.embeddingScale = static_cast<float>(std::sqrt(model.hidden));
    scaleAttention(model, 1 / std::sqrt(settings.number("query_pre_attn_scalar")));
    const Config& byType = settings["rope_parameters"];
    const Config& full = configMember(byType, "full_attention");
    model.rope = readRope(settings, full.is_null() ? settings["rope_scaling"] : full, model.headSize);
    model.localRope =
        readRope(settings, configMember(byType, "sliding_attention"), model.headSize, "rope_local_base_freq");
    requireWholeRope(model.rope, model.headSize, settings);
    requireWholeRope(model.localRope, model.headSize, settings);
    const std::vector<bool> slides =
        layersOfType(model, settings, "sliding_attention", [&](std::int64_t layer) {
            return (layer + 1) % settings.size("sliding_window_pattern", 6) != 0;
        });
    for (std::size_t layer = 0; layer < slides.size(); ++layer) {
        model.layers[layer].usesLocalRope = slides[layer];
        model.layers[layer].slidingWindow = slides[layer] ? settings.count("sliding_window") : 0;
    }
}

struct RunnableFamily {
    std::string_view modelType; ///< Without "_text".
    void (*describe)(Architecture&, const ModelSettings&);
    /// What transformers assumes where a config is silent, if that differs from `usualDefaults`.
    std::string_view defaults;
};

constexpr std::string_view usualDefaults = R"({"hidden_size": 4096, "num_hidden_layers": 32,
    "num_attention_heads": 32, "hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 1e4,
    "max_position_embeddings": 32768})";

constexpr auto runnableFamilies = std::to_array<RunnableFamily>({
    {"gpt2", describeGpt2,
     R"({"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "hidden_act": "gelu_new",
         "rms_norm_eps": 1e-5, "max_position_embeddings": 1024, "tie_word_embeddings": true})"},
    {"llama", addUsualRope, R"({"intermediate_size": 11008, "max_position_embeddings": 2048})"},
    {"mistral", describeMistral,
     R"({"intermediate_size": 14336, "num_key_value_heads": 8, "sliding_window": 4096,
         "max_position_embeddings": 131072})"},
    {"mixtral", describeMixtral,
     R"({"intermediate_size": 14336, "num_key_value_heads": 8, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
         "num_experts": 8, "num_experts_per_tok": 2, "max_position_embeddings": 131072})"},
    {"phi3", describePhi3,
     R"({"hidden_size": 3072, "intermediate_size": 8192, "rms_norm_eps": 1e-5, "max_position_embeddings": 4096,
         "original_max_position_embeddings": 4096})"},
    {"qwen2", describeQwen2,
     R"({"intermediate_size": 22016, "sliding_window": 4096, "max_window_layers": 28})"},
    {"qwen3", describeQwen3,
     R"({"intermediate_size": 22016, "head_dim": 128, "sliding_window": 4096, "max_window_layers": 28})"},
    {"qwen3_moe", describeQwen3Moe,
     R"({"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24, "num_key_value_heads": 4,
         "sliding_window": 4096, "moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8})"},
    {"qwen3_5", describeQwen35,
     R"({"intermediate_size": 12288, "num_attention_heads": 16, "num_key_value_heads": 4, "head_dim": 256,
         "partial_rotary_factor": 0.25})"},
    {"qwen3_5_moe", describeQwen35Moe,
     R"({"hidden_size": 2048, "num_hidden_layers": 40, "num_attention_heads": 16, "num_key_value_heads": 2,
         "head_dim": 256, "partial_rotary_factor": 0.25, "moe_intermediate_size": 512, "num_experts": 256,
         "num_experts_per_tok": 8})"},
    {"deepseek_v3", describeDeepSeekV3,
     R"({"hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61, "num_attention_heads": 128,
         "max_position_embeddings": 4096, "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128,
         "qk_rope_head_dim": 64, "v_head_dim": 128, "rope_interleave": true, "moe_intermediate_size": 2048,
         "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "n_group": 8, "topk_group": 4,
         "first_k_dense_replace": 3, "norm_topk_prob": true, "routed_scaling_factor": 2.5,
         "scoring_func": "sigmoid", "topk_method": "noaux_tc"})"},
    {"gemma3", describeGemma3,
     R"({"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
         "num_key_value_heads": 4, "head_dim": 256, "hidden_activation": "gelu_pytorch_tanh", "rope_theta": 1e6,
         "rope_local_base_freq": 1e4, "query_pre_attn_scalar": 256, "sliding_window": 4096,
         "max_position_embeddings": 131072, "tie_word_embeddings": true})"},
});

/// GPT-2's names for the common settings.
constexpr auto gpt2SettingNames = std::to_array<std::pair<const char*, const char*>>({
    {"n_embd", "hidden_size"},
    {"n_inner", "intermediate_size"},
    {"n_layer", "num_hidden_layers"},
    {"n_head", "num_attention_heads"},
    {"n_positions", "max_position_embeddings"},
    {"activation_function", "hidden_act"},
    {"layer_norm_epsilon", "rms_norm_eps"},
});

const RunnableFamily& runnableFamilyOf(const Config& config, const std::string& title)
{
    const std::string stated = configString(config, "model_type");
    if (stated.empty())
        throw inputError("Cannot run {}: it has no config.json with a model_type.", title);
    std::string name = lowercase(stated);
    if (constexpr std::string_view suffix = "_text"; name.ends_with(suffix))
        name.resize(name.size() - suffix.size());
    const auto* family = std::ranges::find(runnableFamilies, name, &RunnableFamily::modelType);
    if (family != runnableFamilies.end())
        return *family;
    std::string known;
    for (const RunnableFamily& each : runnableFamilies)
        known.append(known.empty() ? "" : ", ").append(each.modelType);
    throw inputError("Cannot run {}: quantloupe does not implement the family {}. It runs {}.", title,
                     excerpt(stated), known);
}

ModelSettings settingsOf(const RunnableFamily& family, const Config& config, const std::string& title)
{
    Config values = Config::parse(usualDefaults);
    values.update(Config::parse(family.defaults));
    const Config& text = configMember(config, "text_config");
    for (const auto& [key, value] : (text.is_object() ? text : config).items()) {
        if (key != "quantization_config") // It may list a million modules.
            values[key] = value;
    }
    for (const auto& [own, common] : gpt2SettingNames) {
        if (family.describe == describeGpt2 && values.contains(own))
            values[common] = values[own];
    }
    return {std::move(values), title};
}

Architecture commonParts(const ModelSettings& settings)
{
    for (const char* key :
         {"attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention",
          "add_cross_attention", "dual_chunk_attention_config"}) {
        if (settings.has(key) && settings[key] != false)
            throw settings.unimplemented(key);
    }
    Architecture model;
    model.mayHaveAttentionBiases = settings.flag("attention_bias");
    model.mayHaveOtherBiases = settings.flag("mlp_bias");
    model.hidden = settings.size("hidden_size");
    model.feedForward = settings.size("intermediate_size", 4 * model.hidden);
    model.heads = settings.size("num_attention_heads");
    model.keyValueHeads = settings.size("num_key_value_heads", model.heads);
    model.headSize = settings.size("head_dim", std::max<std::int64_t>(model.hidden / model.heads, 1));
    model.longestContext = settings.size("max_position_embeddings");
    model.normEpsilon = static_cast<float>(settings.number("rms_norm_eps"));

    const std::string_view activationKey =
        settings.has("hidden_activation") ? "hidden_activation" : "hidden_act";
    const Config& activation = settings[activationKey];
    model.usesGelu = activation == "gelu_new" || activation == "gelu_pytorch_tanh";
    if (!model.usesGelu && activation != "silu" && activation != "swish")
        throw settings.unimplemented(activationKey);

    if (settings.size("num_hidden_layers") > mostLayersToRun)
        throw settings.refusal(fmt::format("it has more than {}", countText(mostLayersToRun, "layer")));
    model.layers.resize(settings.size("num_hidden_layers"));
    scaleAttention(model, 1 / std::sqrt(model.headSize));
    return model;
}

} // namespace

Architecture Architecture::read(const ModelDescription& model, const Config& config, const Metadata& metadata,
                                const std::string& title)
{
    if (model.isGguf())
        return architectureOfGguf(model.ggufArchitecture, metadata, title);
    const RunnableFamily& family = runnableFamilyOf(config, title);
    const ModelSettings settings = settingsOf(family, config, title);

    Architecture architecture = commonParts(settings);
    architecture.tiesEmbeddings = model.tiesEmbeddings.value_or(settings.flag("tie_word_embeddings"));
    family.describe(architecture, settings);
    if (architecture.heads % architecture.keyValueHeads != 0)
        throw settings.refusal("its config's num_key_value_heads does not divide num_attention_heads");
    return architecture;
}

} // namespace quantloupe
