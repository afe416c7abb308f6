#include "core/model/gguf_names.h"

#include "core/base/text.h"
#include "core/model/tensor_key.h"

#include <algorithm>
#include <array>
#include <functional>

namespace quantloupe {
namespace {

constexpr auto commonGgufNames = std::to_array<GgufName>({
    {"token_embd", "embed_tokens"},
    {"output", "lm_head"},
    {"output_norm", "norm"},
    {"blk.#.attn_norm", "layers.#.input_layernorm"},
    {"blk.#.attn_q", "layers.#.self_attn.q_proj"},
    {"blk.#.attn_k", "layers.#.self_attn.k_proj"},
    {"blk.#.attn_v", "layers.#.self_attn.v_proj"},
    {"blk.#.attn_qkv", "layers.#.self_attn.qkv_proj"},
    {"blk.#.attn_output", "layers.#.self_attn.o_proj"},
    {"blk.#.attn_q_norm", "layers.#.self_attn.q_norm"},
    {"blk.#.attn_k_norm", "layers.#.self_attn.k_norm"},
    {"blk.#.attn_sinks", "layers.#.self_attn.sinks!"},
    {"blk.#.attn_q_a", "layers.#.self_attn.q_a_proj"},
    {"blk.#.attn_q_b", "layers.#.self_attn.q_b_proj"},
    {"blk.#.attn_q_a_norm", "layers.#.self_attn.q_a_layernorm"},
    {"blk.#.attn_kv_a_mqa", "layers.#.self_attn.kv_a_proj_with_mqa"},
    {"blk.#.attn_kv_a_norm", "layers.#.self_attn.kv_a_layernorm"},
    {"blk.#.attn_kv_b", "layers.#.self_attn.kv_b_proj"},
    {"blk.#.attn_k_b", "layers.#.self_attn.k_b_proj"},
    {"blk.#.attn_v_b", "layers.#.self_attn.v_b_proj"},
    {"blk.#.post_attention_norm", "layers.#.post_attention_layernorm"},
    {"blk.#.ffn_norm", "layers.#.post_attention_layernorm"},
    {"blk.#.post_ffw_norm", "layers.#.post_feedforward_layernorm"},
    {"blk.#.ffn_gate", "layers.#.mlp.gate_proj"},
    {"blk.#.ffn_up", "layers.#.mlp.up_proj"},
    {"blk.#.ffn_down", "layers.#.mlp.down_proj"},
    {"blk.#.ffn_gate_inp", "layers.#.mlp.gate"},
    {"blk.#.exp_probs_b", "layers.#.mlp.gate.e_score_correction_bias!"},
    {"blk.#.ffn_gate_exps", "layers.#.mlp.experts.gate_proj"},
    {"blk.#.ffn_up_exps", "layers.#.mlp.experts.up_proj"},
    {"blk.#.ffn_gate_up_exps", "layers.#.mlp.experts.gate_up_proj"},
    {"blk.#.ffn_down_exps", "layers.#.mlp.experts.down_proj"},
    {"blk.#.ffn_gate_inp_shexp", "layers.#.mlp.shared_expert_gate"},
    {"blk.#.ffn_gate_shexp", "layers.#.mlp.shared_expert.gate_proj"},
    {"blk.#.ffn_up_shexp", "layers.#.mlp.shared_expert.up_proj"},
    {"blk.#.ffn_down_shexp", "layers.#.mlp.shared_expert.down_proj"},
    {"blk.#.nextn.eh_proj", "layers.#.eh_proj"},
    {"blk.#.nextn.embed_tokens", "layers.#.embed_tokens"},
    {"blk.#.nextn.enorm", "layers.#.enorm"},
    {"blk.#.nextn.hnorm", "layers.#.hnorm"},
    {"blk.#.nextn.shared_head_head", "layers.#.shared_head.head"},
    {"blk.#.nextn.shared_head_norm", "layers.#.shared_head.norm"},
});

const GgufName* findGgufName(std::string_view stem, const Family& family)
{
    for (const std::span<const GgufName> rows :
         {family.ggufNames, std::span<const GgufName>(commonGgufNames)}) {
        if (const auto row = std::ranges::find(rows, stem, &GgufName::gguf); row != rows.end())
            return &*row;
    }
    return nullptr;
}

} // namespace

bool isGgufName(std::string_view name)
{
    return isGgufTokenEmbedding(name) || (name.starts_with("blk.") && nameBeforeGguf(name, {}));
}

std::optional<std::string> nameBeforeGguf(std::string_view name, const Family& family)
{
    if (!name.ends_with(".weight") && !name.ends_with(".bias"))
        return std::nullopt;
    const std::string_view suffix = name.substr(name.rfind('.'));
    std::string stem(name.substr(0, name.size() - suffix.size()));
    std::string layer;
    if (constexpr std::string_view block = "blk."; stem.starts_with(block)) {
        layer = stem.substr(block.size(), stem.find('.', block.size()) - block.size());
        stem.replace(block.size(), layer.size(), "#");
    }

    const GgufName* row = findGgufName(stem, family);
    if (row == nullptr || row->original.empty())
        return std::nullopt;
    std::string original(row->original);
    if (const std::size_t mark = original.find('#'); mark != std::string::npos)
        original.replace(mark, 1, layer);
    return original.ends_with('!') ? original.substr(0, original.size() - 1) : original.append(suffix);
}

std::optional<std::string> nameInGguf(std::string_view name, std::optional<std::uint32_t> layer,
                                      const Family& family)
{
    if (!name.ends_with(".weight") && !name.ends_with(".bias"))
        return std::nullopt;
    const std::string key = tensorKey(name);
    std::optional<std::string> found;
    // Where two of llama.cpp's names stand for one module, the later row has the usual one.
    for (const std::span<const GgufName> rows :
         {std::span<const GgufName>(commonGgufNames), family.ggufNames}) {
        for (const GgufName& row : rows) {
            std::string candidate = std::string(row.gguf).append(name.substr(name.rfind('.')));
            if (const std::size_t mark = candidate.find('#'); mark != std::string::npos)
                candidate.replace(mark, 1, std::to_string(layer.value_or(0)));
            if (tensorKey(nameBeforeGguf(candidate, family).value_or("")) == key)
                found = std::move(candidate);
        }
    }
    return found;
}

bool isGgufTokenEmbedding(std::string_view name)
{
    return name == ggufTokenEmbeddingName;
}

bool isGgufHead(std::string_view name)
{
    return name == "output.weight";
}

std::string_view whyLlamaCppKeeps(std::string_view name)
{
    constexpr auto reasons = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"a norm", "_norm.weight"},
        {"a router", "ffn_gate_inp.weight"},
        {"an embedding of positions or token types",
         "position_embd token_types pos_embd .rel_pos attn_rel_b."},
        {"a convolution", "ssm_conv1d shortconv.conv. .patch_embd sam.neck. sam.net_"},
        {"a small matrix that llama.cpp keeps",
         "altup laurel per_layer_model_proj .patch_merger time_mix_first. time_mix_lerp_fused. time_mix_w0. "
         "time_mix_w1. time_mix_w2. time_mix_v0. time_mix_v1. time_mix_v2. time_mix_a0. time_mix_a1. "
         "time_mix_a2. time_mix_g1. time_mix_g2. time_mix_decay_w1. time_mix_decay_w2."},
    });
    for (const auto& [reason, parts] : reasons) {
        if (std::ranges::any_of(split(parts, ' '), std::bind_front(contains, name)))
            return reason;
    }
    return name.ends_with("weight") ? "" : "not named as a weight";
}

bool isGgufRopeFactors(std::string_view name)
{
    return isListed(name, "rope_freqs.weight rope_factors_long.weight");
}

bool ggufTokenizerNeedsMerges(std::string_view kind, std::string_view preTokenizer)
{
    // Kimi's tokenizer ranks whole tokens instead.
    return kind == "gpt2" && preTokenizer != "kimi-k2";
}

std::int64_t ggufPermutedHeads(std::string_view name, const ModelDescription& model)
{
    const bool isKey = contains(name, ".attn_k.");
    if (!model.family->ggufPermutesHeads || (!isKey && !contains(name, ".attn_q.")))
        return 0;
    return isKey && model.keyValueHeads > 0 ? model.keyValueHeads : model.heads;
}

bool isBornInGgufOrder(std::string_view name)
{
    return isListed(name, "*.wq.* *.wk.*");
}

bool ggufAddsOne(std::string_view name, const Family& family)
{
    return family.ggufAddsOneToNorms && name.ends_with("norm.weight") && !name.ends_with("ssm_norm.weight");
}

} // namespace quantloupe
