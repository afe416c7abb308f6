#include "core/results/weight_kind.h"

#include "core/base/text.h"
#include "core/results/tensor_key.h"

#include <array>

namespace quantloupe {
namespace {

bool mentionsAny(std::string_view name, std::initializer_list<std::string_view> words)
{
    return std::ranges::any_of(words, [&](std::string_view word) { return contains(name, word); });
}

std::string_view lastWordOf(std::string_view module)
{
    return module.substr(module.rfind('.') + 1);
}

} // namespace

WeightKind kindOfWeight(std::string_view name, const Shape& shape)
{
    if (contains(name, "lora_") || name.ends_with("bias"))
        return WeightKind::Other;
    if (shape.size() == 3 &&
        mentionsAny(name, {"experts", "_exps", "switch_mlp", "mlp1_weight", "mlp2_weight"}))
        return WeightKind::Experts;
    if (shape.size() != 2 || !name.ends_with(".weight"))
        return WeightKind::Other;
    const std::string_view module = moduleOfWeight(name);
    const std::string_view word = lastWordOf(module);
    const bool isInLayer = module.find_first_of("0123456789") != std::string_view::npos;
    if (contains(module, "lm_head") || module.ends_with("shared_head.head") ||
        (!isInLayer && isAmong(word, {"output", "output_layer", "embed_out", "head", "unembedding"})))
        return WeightKind::Head;
    if (mentionsAny(word, {"embed", "embd"}) || word.ends_with("_emb") ||
        isAmong(word, {"wte", "wpe", "shared", "relative_attention_bias"}))
        return WeightKind::Embedding;
    if (isAmong(word, {"router", "shared_expert_gate", "ffn_gate_inp", "ffn_gate_inp_shexp"}) ||
        contains(module, ".router.") || (word == "gate" && !mentionsAny(module, {"expert", "attn"})))
        return WeightKind::Router;
    return contains(word, "norm") ? WeightKind::Other : WeightKind::Linear;
}

std::string_view moduleOfWeight(std::string_view name)
{
    constexpr std::string_view suffix = ".weight";
    return name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0));
}

bool isInTower(std::string_view name)
{
    return mentionsAny(name, {"vision", "visual", "audio", "image_", "projector", "mm_proj", "vpm.", "vit."});
}

bool isNamedAsPredictionLayer(std::string_view name)
{
    return mentionsAny(name, {"mtp", "nextn"});
}

bool isAttentionMask(std::string_view name, const Shape& shape)
{
    const std::string lower = lowercase(name);
    const std::string_view leaf = std::string_view(lower).substr(lower.find_last_of("./") + 1);
    // BERT-like `mask_token`s are learned.
    if (contains(leaf, "mask"))
        return !mentionsAny(leaf, {"token", "emb", "weight"});
    return (leaf == "bias" && shape.size() > 1 && mentionsAny(lower, {"attn", "attention"})) ||
           isAmong(leaf, {"attn_bias", "attention_bias", "causal_bias"});
}

bool isRunningBound(std::string_view name, const Shape& shape)
{
    return shape.size() < 2 &&
           std::ranges::any_of(
               wordsOfTensorName(name.substr(name.find_last_of("./") + 1)),
               [](const std::string& word) { return isAmong(word, {"min", "max", "best"}); });
}

std::optional<std::string> fusedModuleOf(std::string_view name)
{
    constexpr auto fusedOfMember = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"q_proj", "qkv_proj"},
        {"k_proj", "qkv_proj"},
        {"v_proj", "qkv_proj"},
        {"to_q", "to_qkv"},
        {"to_k", "to_qkv"},
        {"to_v", "to_qkv"},
        {"gate_proj", "gate_up_proj"},
        {"up_proj", "gate_up_proj"},
        {"w1", "w13"},
        {"w3", "w13"},
        {"q_a_proj", "fused_qkv_a_proj"},
        {"kv_a_proj_with_mqa", "fused_qkv_a_proj"},
    });
    const std::string_view module = moduleOfWeight(name);
    const std::string_view word = lastWordOf(module);
    const auto* row =
        std::ranges::find(fusedOfMember, word, &std::pair<std::string_view, std::string_view>::first);
    // Cross-attention's queries have another input than its keys and values.
    if (row == fusedOfMember.end() || module == name ||
        mentionsAny(module, {"cross_attn", "encoder_attn", "attn2"}))
        return std::nullopt;
    return std::string(module.substr(0, module.size() - word.size())).append(row->second);
}

std::optional<std::string_view> expertsModuleOf(std::string_view name)
{
    constexpr std::string_view word = ".experts";
    const std::size_t at = name.find(".experts.");
    return at == std::string_view::npos ? std::nullopt : std::optional(name.substr(0, at + word.size()));
}

} // namespace quantloupe
