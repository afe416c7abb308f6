#include "core/model/gguf_config.h"

#include "core/base/error.h"
#include "core/base/list_of.h"
#include "core/base/text.h"
#include "core/model/model_settings.h"

#include <cmath>

namespace quantloupe {
namespace {

/// A GGUF's keys, without the name of the architecture that they start with.
using GgufKeys = ModelSettings;

/// llama.cpp takes a 0 for a factor that is not set.
double factorAt(const GgufKeys& keys, std::string_view key)
{
    return keys.number(key, 0) > 0 ? keys.number(key) : 1;
}

double ropeStretchOfGguf(const GgufKeys& keys)
{
    if (keys["rope.scaling.type"] == "none")
        return 1;
    return factorAt(keys, keys.has("rope.scaling.factor") ? "rope.scaling.factor" : "rope.scale_linear");
}

/// The scalings of Llama 3 and LongRoPE are not here: they are tensors of divisors.
void addGgufRope(Architecture& model, const GgufKeys& keys)
{
    const Config& type = keys["rope.scaling.type"];
    if (!type.is_null() && type != "none" && type != "linear" && type != "yarn" && type != "longrope")
        throw keys.unimplemented("rope.scaling.type");
    const std::int64_t size = keys.size("rope.dimension_count", model.headSize);
    if (size > model.headSize)
        throw keys.refusal("its rope.dimension_count is more than a head has");
    const std::int64_t shortContext = keys.size("rope.scaling.original_context_length", model.longestContext);
    Config parameters = {{"rope_type", type == "yarn" ? "yarn" : "linear"},
                         {"rope_theta", keys.number("rope.freq_base", 1e4)},
                         {"factor", ropeStretchOfGguf(keys)},
                         {"max_position_embeddings", model.longestContext},
                         {"original_max_position_embeddings", shortContext}};
    model.rope = Rope::read(keys.with(std::move(parameters)), size);
    model.rope.magnitude *= static_cast<float>(keys.number("rope.scaling.attn_factor", 1));
    model.rope.shortContext = shortContext;
}

/// Makes every layer one of experts.
void addGgufExperts(Architecture& model, const GgufKeys& keys, std::int64_t width)
{
    Routing& routing = model.routing;
    routing.experts = keys.size("expert_count");
    routing.chosen = keys.size("expert_used_count");
    routing.expertWidth = width;
    if (keys.count("expert_group_count") > 1) {
        routing.groups = keys.size("expert_group_count");
        routing.chosenGroups = keys.size("expert_group_used_count");
    }
    if (routing.experts > mostExpertsToRun)
        throw keys.refusal(
            fmt::format("it has more than {} in a layer", countText(mostExpertsToRun, "expert")));
    if (routing.experts % routing.groups != 0 || routing.chosenGroups > routing.groups)
        throw keys.refusal("its expert_group_count and expert_group_used_count do not fit its experts");
    if (routing.chosen > routing.experts / routing.groups * routing.chosenGroups)
        throw keys.refusal("its expert_used_count is more than the experts that a token can choose from");
    for (LayerDesign& layer : model.layers)
        layer.hasExperts = true;
}

void addGgufQwenExperts(Architecture& model, const GgufKeys& keys)
{
    const std::int64_t usualWidth = model.feedForward / keys.size("expert_used_count");
    addGgufExperts(model, keys, keys.size("expert_feed_forward_length", usualWidth));
}

void describeGgufGpt2(Architecture& model, const GgufKeys& /*keys*/)
{
    model.learnsPositions = model.normsCenter = model.usesGelu = true;
    model.gatesFeedForward = false;
}

void describeGgufLlama(Architecture& model, const GgufKeys& keys)
{
    addGgufRope(model, keys);
    if (keys.count("expert_count") > 0)
        addGgufExperts(model, keys, keys.size("feed_forward_length"));
}

void describeGgufQwen3(Architecture& model, const GgufKeys& keys)
{
    addGgufRope(model, keys);
    model.normsHeads = true;
}

void describeGgufQwen3Moe(Architecture& model, const GgufKeys& keys)
{
    describeGgufQwen3(model, keys);
    addGgufQwenExperts(model, keys);
}

/// Pairs of channels turn by an image's time, row and column in turn, which text sets alike. llama.cpp does
/// not turn a pair whose section has run out.
void requireAllPairsInSections(const Rope& rope, const GgufKeys& keys)
{
    constexpr std::string_view key = "rope.dimension_sections";
    const std::vector<float> sections = keys.numbers(key, 4);
    const float total = sections[0] + sections[1] + sections[2] + sections[3];
    for (std::size_t pair = 0; pair < rope.frequencies.size(); ++pair) {
        const float place = total < 1 ? 0 : std::floor(std::fmod(static_cast<float>(pair), total));
        if (total < 1 || place >= 3 * sections[static_cast<std::size_t>(place) % 3])
            throw keys.unimplemented(key);
    }
}

void describeGgufQwen35(Architecture& model, const GgufKeys& keys)
{
    describeGgufQwen3(model, keys);
    requireAllPairsInSections(model.rope, keys);
    model.normsAddOne = model.gatesAttention = true;
    DeltaRuleSizes& sizes = model.deltaRule;
    sizes = {.keyHeads = keys.size("ssm.group_count"),
             .valueHeads = keys.size("ssm.time_step_rank"),
             .keySize = keys.size("ssm.state_size"),
             .valueSize = keys.size("ssm.state_size"),
             .convolution = keys.size("ssm.conv_kernel"),
             .takesKeyHeadsInTurn = true};
    if (sizes.valueHeads % sizes.keyHeads != 0)
        throw keys.refusal("its ssm.group_count does not divide its ssm.time_step_rank");
    if (keys.size("ssm.inner_size") != sizes.valueHeads * sizes.valueSize)
        throw keys.refusal("its ssm.inner_size is not its ssm.time_step_rank times its ssm.state_size");

    const Config& marks = keys["attention.recurrent_layers"];
    if (!marks.is_null() && (!marks.is_array() || marks.size() < model.layers.size()))
        throw keys.unimplemented("attention.recurrent_layers");
    for (std::int64_t layer = 0; layer < std::ssize(model.layers); ++layer) {
        const bool isRecurrent = marks.is_null() ? (layer + 1) % keys.size("full_attention_interval", 4) != 0
                                                 : marks[layer] == true || marks[layer] == 1;
        model.layers[layer].mixer = isRecurrent ? Mixer::DeltaRule : Mixer::Attention;
    }
}

void describeGgufQwen35Moe(Architecture& model, const GgufKeys& keys)
{
    describeGgufQwen35(model, keys);
    addGgufQwenExperts(model, keys);
    model.routing.sharedWidth = keys.size("expert_shared_feed_forward_length", model.feedForward);
    model.routing.gatesSharedExpert = true;
}

void addGgufDeepSeekExperts(Architecture& model, const GgufKeys& keys)
{
    constexpr std::int64_t sigmoidGating = 2;
    if (keys.count("expert_gating_func") != sigmoidGating) {
        throw keys.refusal(
            "its expert_gating_func is not the sigmoid of DeepSeek-V3, and quantloupe implements "
            "no other for deepseek2");
    }
    addGgufExperts(model, keys, keys.size("expert_feed_forward_length"));
    Routing& routing = model.routing;
    routing.usesSigmoid = true;
    routing.sharedWidth = routing.expertWidth * keys.count("expert_shared_count");
    routing.normalizes = keys.flag("expert_weights_norm");
    routing.scale = static_cast<float>(factorAt(keys, "expert_weights_scale"));
    for (std::int64_t layer = 0; layer < std::ssize(model.layers); ++layer)
        model.layers[layer].hasExperts = layer >= keys.count("leading_dense_block_count");
}

/// Under YaRN, llama.cpp moves the gain of the rotated channels into the scale of all scores.
void scaleGgufLatentAttention(Architecture& model, const GgufKeys& keys)
{
    const double stretch = ropeStretchOfGguf(keys);
    const double multiplier = keys.number("rope.scaling.yarn_log_multiplier", 0);
    const bool isYarn = keys["rope.scaling.type"] == "yarn";
    if (isYarn && multiplier > 0)
        model.rope.magnitude /= static_cast<float>(yarnGain(stretch));
    const double gain =
        model.rope.magnitude * (isYarn ? 1 : yarnGain(stretch)) * (1 + (multiplier * std::log(stretch)));
    for (LayerDesign& layer : model.layers)
        layer.attentionScale = static_cast<float>(gain * gain / std::sqrt(model.headSize));
}

void describeGgufDeepSeek(Architecture& model, const GgufKeys& keys)
{
    // With attn_k_b and attn_v_b, the usual keys describe llama.cpp's cache, and not the heads.
    const bool isSplit = keys.count("attention.key_length_mla") > 0;
    model.headSize = keys.size(isSplit ? "attention.key_length_mla" : "attention.key_length");
    model.keyValueHeads = model.heads;
    addGgufRope(model, keys);
    model.rope.isInterleaved = true;
    model.latent = {.queryRank = keys.count("attention.q_lora_rank"),
                    .keyValueRank = keys.size("attention.kv_lora_rank"),
                    .plainKeySize = model.headSize - model.rope.size(),
                    .valueSize =
                        keys.size(isSplit ? "attention.value_length_mla" : "attention.value_length")};
    model.latent.normEpsilon = model.normEpsilon;
    if (model.latent.plainKeySize == 0)
        throw keys.refusal("its rope.dimension_count leaves no part of a key that is not rotated");
    for (LayerDesign& layer : model.layers)
        layer.mixer = Mixer::LatentAttention;
    scaleGgufLatentAttention(model, keys);
    addGgufDeepSeekExperts(model, keys);
}

void describeGgufGemma3(Architecture& model, const GgufKeys& keys)
{
    model.normsHeads = model.normsAddOne = model.normsBranches = model.usesGelu = true;
    model.embeddingScale = static_cast<float>(std::sqrt(model.hidden));
    addGgufRope(model, keys);
    Config local = {{"rope_theta", keys.number("rope.freq_base_swa", 1e4)}};
    model.localRope = Rope::read(keys.with(std::move(local)), model.rope.size());
    model.localRope.magnitude = static_cast<float>(keys.number("rope.scaling.attn_factor", 1));

    // No key holds the scale of the scores. llama.cpp knows the 27B's own by its number of layers.
    constexpr std::size_t layersOf27B = 62;
    const std::int64_t scaledBy =
        model.layers.size() == layersOf27B ? model.hidden / model.heads : model.headSize;
    const std::int64_t window = keys.count("attention.sliding_window");
    for (std::int64_t number = 1; LayerDesign & layer : model.layers) {
        layer.attentionScale = static_cast<float>(1 / std::sqrt(scaledBy));
        layer.usesLocalRope = window > 0 && number % keys.size("attention.sliding_window_pattern", 6) != 0;
        layer.slidingWindow = layer.usesLocalRope ? window : 0;
        ++number;
    }
}

/// Keys that are read for any architecture, or that llama.cpp ignores in those below.
constexpr std::string_view commonGgufKeys =
    "block_count nextn_predict_layers context_length embedding_length feed_forward_length vocab_size "
    "pooling_type tensor_data_layout attention.causal attention.head_count attention.head_count_kv "
    "attention.key_length attention.value_length attention.layer_norm_epsilon "
    "attention.layer_norm_rms_epsilon "
    "attention.sliding_window rope.dimension_count rope.freq_base rope.scale_linear rope.scaling.type "
    "rope.scaling.factor rope.scaling.attn_factor rope.scaling.original_context_length "
    "rope.scaling.finetuned "
    "rope.scaling.yarn_attn_factor rope.scaling.yarn_ext_factor rope.scaling.yarn_beta_fast "
    "rope.scaling.yarn_beta_slow expert_count expert_used_count expert_group_count expert_group_used_count "
    "expert_feed_forward_length expert_shared_feed_forward_length";

constexpr std::string_view qwen35GgufKeys = "rope.dimension_sections full_attention_interval "
                                            "attention.recurrent_layers ssm.conv_kernel ssm.state_size "
                                            "ssm.group_count ssm.time_step_rank ssm.inner_size";

struct RunnableGguf {
    std::string_view name;
    void (*describe)(Architecture&, const GgufKeys&);
    std::string_view ownKeys; ///< Besides the common ones.
};

constexpr auto runnableGgufs = std::to_array<RunnableGguf>({
    {"gpt2", describeGgufGpt2, ""},
    {"llama", describeGgufLlama, ""},
    {"phi3", addGgufRope, ""}, // It states a sliding window, which llama.cpp does not apply.
    {"qwen2", addGgufRope, ""},
    {"qwen3", describeGgufQwen3, ""},
    {"qwen3moe", describeGgufQwen3Moe, ""},
    {"qwen35", describeGgufQwen35, qwen35GgufKeys},
    {"qwen35moe", describeGgufQwen35Moe, qwen35GgufKeys},
    {"deepseek2", describeGgufDeepSeek,
     "attention.q_lora_rank attention.kv_lora_rank attention.key_length_mla attention.value_length_mla "
     "rope.scaling.yarn_log_multiplier leading_dense_block_count expert_shared_count expert_gating_func "
     "expert_weights_norm expert_weights_scale"},
    {"gemma3", describeGgufGemma3, "attention.sliding_window_pattern rope.freq_base_swa"},
});

/// Numbers, flags and short lists of them are spelled as in JSON.
Config valueOfGgufText(const std::string& text)
{
    constexpr std::size_t longestList = 2048;
    const Config value = Config::parse(text.size() <= longestList ? text : std::string(), nullptr, false);
    return value.is_discarded() ? Config(text) : value;
}

/// Any key of the architecture may change the arithmetic, so an unknown one is refused unless it is off.
GgufKeys keysOfGguf(const RunnableGguf& architecture, const Metadata& metadata, const std::string& title)
{
    const std::string prefix = fmt::format("{}.", architecture.name);
    Config values = Config::object();
    for (const auto& [name, text] : metadata) {
        if (!name.starts_with(prefix))
            continue;
        const std::string key = name.substr(prefix.size());
        Config value = valueOfGgufText(text);
        const bool isKnown = isListed(key, commonGgufKeys) || isListed(key, architecture.ownKeys);
        const bool isOff = value == 0 || value == false;
        if (isKnown ? key == "attention.causal" && isOff : !isOff) {
            throw inputError("Cannot run {}: it sets {} to {}, which quantloupe does not implement.", title,
                             excerpt(name), excerpt(text));
        }
        if (isKnown)
            values[key] = std::move(value);
    }
    return {std::move(values), title};
}

Architecture commonPartsOfGguf(const GgufKeys& keys)
{
    Architecture model;
    model.hidden = keys.size("embedding_length");
    model.feedForward = keys.count("feed_forward_length");
    model.heads = keys.size("attention.head_count");
    model.keyValueHeads = keys.size("attention.head_count_kv", model.heads);
    if (model.heads % model.keyValueHeads != 0)
        throw keys.refusal("its attention.head_count_kv does not divide its attention.head_count");
    model.headSize = keys.size("attention.key_length", model.hidden / model.heads);
    model.longestContext = keys.size("context_length");
    model.tiesEmbeddings = true; // Where the file has no head.

    // The last blocks may be for multi-token prediction.
    const std::int64_t layers = keys.size("block_count") - keys.count("nextn_predict_layers");
    if (layers < 1 || layers > mostLayersToRun)
        throw keys.refusal(fmt::format("it does not have from 1 to {}", countText(mostLayersToRun, "layer")));
    LayerDesign layer;
    layer.attentionScale = static_cast<float>(1 / std::sqrt(model.headSize));
    model.layers.assign(layers, layer);
    return model;
}

} // namespace

Architecture architectureOfGguf(const std::string& name, const Metadata& metadata, const std::string& title)
{
    const auto* row = std::ranges::find(runnableGgufs, name, &RunnableGguf::name);
    if (row == runnableGgufs.end()) {
        throw inputError("Cannot run {}: quantloupe does not implement the GGUF architecture {}. It runs {}.",
                         title, excerpt(name), listOf(runnableGgufs, &RunnableGguf::name));
    }
    const GgufKeys keys = keysOfGguf(*row, metadata, title);
    Architecture model = commonPartsOfGguf(keys);
    const bool hasLayerNorms = row->describe == describeGgufGpt2;
    model.normEpsilon = static_cast<float>(
        keys.number(hasLayerNorms ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon"));
    row->describe(model, keys);
    const bool isLatent = model.latent.keyValueRank > 0;
    if (!isLatent && keys.size("attention.value_length", model.hidden / model.heads) != model.headSize)
        throw keys.refusal("its attention.value_length differs from its attention.key_length");
    if (!model.layers.front().hasExperts && model.feedForward == 0)
        throw keys.refusal("it has no feed_forward_length");
    return model;
}

} // namespace quantloupe
