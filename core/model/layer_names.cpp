#include "core/model/layer_names.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/model/module_names.h"

namespace quantloupe {

std::string layerPrefixOf(std::string_view name)
{
    std::string prefix;
    for (const std::string_view word : split(name, '.')) {
        prefix.append(word).append(".");
        if (parseInteger<std::uint32_t>(word))
            return prefix;
    }
    return "";
}

std::vector<NormFeed> normFeedsOfLayer(std::string_view name)
{
    constexpr std::string_view attentionNorm = "input_layernorm.weight";
    if (!name.ends_with(attentionNorm))
        return {};
    const std::string layer(name.substr(0, name.size() - attentionNorm.size()));
    const std::vector beforeAttention{std::string(name)};
    // Where there is a norm on each side of the feed-forward block, the first feeds it.
    const std::vector beforeFeedForward{layer + "pre_feedforward_layernorm.weight",
                                        layer + "post_attention_layernorm.weight"};
    return {
        {beforeAttention, layer + "self_attn.q_proj.weight", false},
        {beforeAttention, layer + "self_attn.k_proj.weight", false},
        {beforeAttention, layer + "self_attn.v_proj.weight", true},
        {beforeAttention, layer + "self_attn.qkv_proj.weight", true},
        {beforeFeedForward, layer + "mlp.gate_proj.weight", false},
        {beforeFeedForward, layer + "mlp.up_proj.weight", true},
        {beforeFeedForward, layer + "mlp.gate_up_proj.weight", true},
    };
}

std::vector<std::string> cacheScaleNames(std::string_view name)
{
    constexpr std::string_view keys = "k_proj.weight";
    if (!name.ends_with(keys) && !name.ends_with(".v_proj.weight"))
        return {};
    return cacheScaleNames(std::string(name.substr(0, name.size() - keys.size())), name.ends_with(keys));
}

std::vector<std::string> cacheScaleNames(const std::string& attention, bool ofKeys)
{
    const std::string side = ofKeys ? "k" : "v";
    return {attention + side + "_scale",
            attention + side + "_proj." + side + "_scale",
            attention + side + "_proj.output_scale",
            attention + "attn." + side + "_scale",
            attention + "kv_scale",
            attention + "k_proj.kv_scale"};
}

std::string_view repeatedWord(std::string_view name, const ModelDescription& model)
{
    const bool isFlat = familyOfModelType(model.modelType).hasFlatNames;
    // A model with code of its own may wrap another, and so may a state dict with no config.
    const bool isStock = model.hasConfig && !model.hasOwnCode;
    if ((isFlat && name.starts_with("model.model.")) || (isStock && name.starts_with("model.model.layers.")))
        return "model";
    // Sound models have `attention.attention`, `conv.conv` and the like, but none of these twice.
    constexpr std::string_view neverNested =
        "*_proj language_model diffusion_model self_attn experts embed_tokens lm_head weight _orig_mod";
    constexpr std::string_view peftPrefix = "base_model.model.";
    const std::vector<std::string_view> all =
        split(name.substr(name.starts_with(peftPrefix) ? peftPrefix.size() : 0), '.');
    for (std::size_t index = 1; index < all.size(); ++index) {
        const std::string_view word = all[index];
        if (word != all[index - 1] || parseInteger<std::uint32_t>(word))
            continue;
        const bool isThird = index > 1 && word == all[index - 2];
        if (isListed(word, neverNested) || (isFlat && name.starts_with("model.layers.")) ||
            (isThird && (word != "model" || isFlat)))
            return word;
    }
    return {};
}

std::string_view trainingWrapperIn(std::string_view name)
{
    if (name.starts_with("module."))
        return "module";
    // An adapter's own file has such names rightly. The other tests spare most names the splitting.
    if (name.starts_with("base_model.") ||
        (!name.starts_with('_') && !contains(name, "._") && !contains(name, "base_layer")))
        return {};
    for (const std::string_view word : split(name, '.')) {
        if (isListed(word, words::wrappers) || word == "_orig_module")
            return word;
    }
    return {};
}

std::vector<std::string> routerParameterNames(std::string_view weightName)
{
    const std::string module = modulePrefix(weightName);
    return {module + "e_score_correction_bias", module + "expert_bias"};
}

bool mlxAddsOne(std::string_view name, const ModelDescription& model)
{
    return isListed(model.modelType, "qwen3_next qwen3_5*") &&
           isListed(name, "*.input_layernorm.weight *.post_attention_layernorm.weight *model.norm.weight "
                          "*.q_norm.weight *.k_norm.weight");
}

} // namespace quantloupe
