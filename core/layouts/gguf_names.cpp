#include "core/layouts/gguf_names.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

#include <array>

namespace quantloupe {
namespace {

struct GgufName {
    std::string_view architectures; ///< Between spaces; empty for all.
    std::string_view gguf;          ///< With # for the layer, and without ".weight" or ".bias".
    std::string_view original;      ///< One that ends in ! takes no suffix.
};

/// The first row that fits wins.
constexpr auto ggufNames = std::to_array<GgufName>({
    {"gpt2", "token_embd", "wte"},
    {"gpt2", "position_embd", "wpe"},
    {"gpt2", "output_norm", "ln_f"},
    {"gpt2", "blk.#.attn_norm", "h.#.ln_1"},
    {"gpt2", "blk.#.attn_qkv", "h.#.attn.c_attn"},
    {"gpt2", "blk.#.attn_output", "h.#.attn.c_proj"},
    {"gpt2", "blk.#.ffn_norm", "h.#.ln_2"},
    {"gpt2", "blk.#.ffn_up", "h.#.mlp.c_fc"},
    {"gpt2", "blk.#.ffn_down", "h.#.mlp.c_proj"},

    {"bert", "token_embd", "embeddings.word_embeddings"},
    {"bert", "token_types", "embeddings.token_type_embeddings"},
    {"bert", "position_embd", "embeddings.position_embeddings"},
    {"bert", "token_embd_norm", "embeddings.LayerNorm"},
    {"bert", "blk.#.attn_q", "encoder.layer.#.attention.self.query"},
    {"bert", "blk.#.attn_k", "encoder.layer.#.attention.self.key"},
    {"bert", "blk.#.attn_v", "encoder.layer.#.attention.self.value"},
    {"bert", "blk.#.attn_output", "encoder.layer.#.attention.output.dense"},
    {"bert", "blk.#.attn_output_norm", "encoder.layer.#.attention.output.LayerNorm"},
    {"bert", "blk.#.ffn_up", "encoder.layer.#.intermediate.dense"},
    {"bert", "blk.#.ffn_down", "encoder.layer.#.output.dense"},
    {"bert", "blk.#.layer_output_norm", "encoder.layer.#.output.LayerNorm"},

    {"gemma2 gemma3 gemma3n gemma-embedding", "blk.#.ffn_norm", "layers.#.pre_feedforward_layernorm"},
    {"phi3 glm4", "blk.#.ffn_up", "layers.#.mlp.gate_up_proj"},
    {"glm4", "blk.#.post_attention_norm", "layers.#.post_self_attn_layernorm"},
    {"glm4", "blk.#.post_ffw_norm", "layers.#.post_mlp_layernorm"},

    {"", "token_embd", "embed_tokens"},
    {"", "output", "lm_head"},
    {"", "output_norm", "norm"},
    {"", "blk.#.attn_norm", "layers.#.input_layernorm"},
    {"", "blk.#.attn_q", "layers.#.self_attn.q_proj"},
    {"", "blk.#.attn_k", "layers.#.self_attn.k_proj"},
    {"", "blk.#.attn_v", "layers.#.self_attn.v_proj"},
    {"", "blk.#.attn_qkv", "layers.#.self_attn.qkv_proj"},
    {"", "blk.#.attn_output", "layers.#.self_attn.o_proj"},
    {"", "blk.#.attn_q_norm", "layers.#.self_attn.q_norm"},
    {"", "blk.#.attn_k_norm", "layers.#.self_attn.k_norm"},
    {"", "blk.#.attn_sinks", "layers.#.self_attn.sinks!"},
    {"", "blk.#.attn_q_a", "layers.#.self_attn.q_a_proj"},
    {"", "blk.#.attn_q_b", "layers.#.self_attn.q_b_proj"},
    {"", "blk.#.attn_q_a_norm", "layers.#.self_attn.q_a_layernorm"},
    {"", "blk.#.attn_kv_a_mqa", "layers.#.self_attn.kv_a_proj_with_mqa"},
    {"", "blk.#.attn_kv_a_norm", "layers.#.self_attn.kv_a_layernorm"},
    {"", "blk.#.attn_kv_b", "layers.#.self_attn.kv_b_proj"},
    {"", "blk.#.attn_k_b", "layers.#.self_attn.k_b_proj"},
    {"", "blk.#.attn_v_b", "layers.#.self_attn.v_b_proj"},
    {"", "blk.#.post_attention_norm", "layers.#.post_attention_layernorm"},
    {"", "blk.#.ffn_norm", "layers.#.post_attention_layernorm"},
    {"", "blk.#.post_ffw_norm", "layers.#.post_feedforward_layernorm"},
    {"", "blk.#.ffn_gate", "layers.#.mlp.gate_proj"},
    {"", "blk.#.ffn_up", "layers.#.mlp.up_proj"},
    {"", "blk.#.ffn_down", "layers.#.mlp.down_proj"},
    {"", "blk.#.ffn_gate_inp", "layers.#.mlp.gate"},
    {"", "blk.#.exp_probs_b", "layers.#.mlp.gate.e_score_correction_bias!"},
    {"", "blk.#.ffn_gate_exps", "layers.#.mlp.experts.gate_proj"},
    {"", "blk.#.ffn_up_exps", "layers.#.mlp.experts.up_proj"},
    {"", "blk.#.ffn_gate_up_exps", "layers.#.mlp.experts.gate_up_proj"},
    {"", "blk.#.ffn_down_exps", "layers.#.mlp.experts.down_proj"},
    {"", "blk.#.ffn_gate_inp_shexp", "layers.#.mlp.shared_expert_gate"},
    {"", "blk.#.ffn_gate_shexp", "layers.#.mlp.shared_expert.gate_proj"},
    {"", "blk.#.ffn_up_shexp", "layers.#.mlp.shared_expert.up_proj"},
    {"", "blk.#.ffn_down_shexp", "layers.#.mlp.shared_expert.down_proj"},
    {"", "blk.#.nextn.eh_proj", "layers.#.eh_proj"},
    {"", "blk.#.nextn.embed_tokens", "layers.#.embed_tokens"},
    {"", "blk.#.nextn.enorm", "layers.#.enorm"},
    {"", "blk.#.nextn.hnorm", "layers.#.hnorm"},
    {"", "blk.#.nextn.shared_head_head", "layers.#.shared_head.head"},
    {"", "blk.#.nextn.shared_head_norm", "layers.#.shared_head.norm"},
});

/// 0 if it is absent, or a list.
std::int64_t ggufHeadCount(const Metadata& metadata, const std::string& key)
{
    const auto entry = metadata.find(key);
    return entry == metadata.end() ? 0 : std::max(parseInteger<std::int32_t>(entry->second).value_or(0), 0);
}

} // namespace

std::string ggufArchitecture(const Metadata& metadata)
{
    const auto entry = metadata.find("general.architecture");
    return entry == metadata.end() ? std::string() : entry->second;
}

Metadata ggufMetadataFor(const Config& config)
{
    const Config& text = configMember(config, "text_config").is_object() ? config["text_config"] : config;
    std::string architecture = configString(text, "model_type");
    if (architecture.ends_with("_text"))
        architecture.resize(architecture.rfind('_'));
    std::erase(architecture, '_');
    if (isAmong(architecture, {"mistral", "mixtral"}))
        architecture = "llama";
    Metadata metadata{{"general.architecture", architecture.empty() ? "unknown" : architecture}};
    for (const auto& [theirs, ours] : {std::pair{"num_attention_heads", ".attention.head_count"},
                                       std::pair{"num_key_value_heads", ".attention.head_count_kv"}}) {
        if (const Config& count = configMember(text, theirs); count.is_number_integer())
            metadata[architecture + ours] = std::to_string(count.get<std::int64_t>());
    }
    return metadata;
}

bool isGgufName(std::string_view name)
{
    return name == "token_embd.weight" || (name.starts_with("blk.") && nameBeforeGguf(name, ""));
}

std::optional<std::string> nameBeforeGguf(std::string_view name, std::string_view architecture)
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

    const auto* row = std::ranges::find_if(ggufNames, [&](const GgufName& each) {
        return each.gguf == stem && (each.architectures.empty() ||
                                     std::ranges::count(split(each.architectures, ' '), architecture) > 0);
    });
    if (row == ggufNames.end())
        return std::nullopt;
    std::string original(row->original);
    if (const std::size_t mark = original.find('#'); mark != std::string::npos)
        original.replace(mark, 1, layer);
    return original.ends_with('!') ? original.substr(0, original.size() - 1) : original.append(suffix);
}

std::int64_t ggufPermutedHeads(std::string_view name, const Metadata& metadata)
{
    const bool isKey = contains(name, ".attn_k.");
    if (!isKey && !contains(name, ".attn_q."))
        return 0;
    const std::string architecture = ggufArchitecture(metadata);
    if (!isAmong(architecture,
                 {"arcee",    "arctic",  "baichuan",    "bailingmoe",    "chameleon",  "deci",
                  "deepseek", "granite", "granite_swa", "granitehybrid", "granitemoe", "internlm2",
                  "llada",    "llama",   "llama-embed", "minicpm",       "mistral3",   "nanbeige",
                  "olmo",     "smollm3", "xverse"}))
        return 0;
    const std::string key = architecture + ".attention.head_count";
    const std::int64_t keyHeads = isKey ? ggufHeadCount(metadata, key + "_kv") : 0;
    return keyHeads > 0 ? keyHeads : ggufHeadCount(metadata, key);
}

bool ggufAddsOne(std::string_view name, std::string_view architecture)
{
    return name.ends_with("norm.weight") && !name.ends_with("ssm_norm.weight") &&
           isAmong(architecture, {"gemma", "gemma2", "gemma3", "gemma-embedding", "minimax-m3", "nemotron",
                                  "qwen3next", "qwen35", "qwen35moe"});
}

} // namespace quantloupe
