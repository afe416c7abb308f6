#include "core/model/weight_slots.h"

#include "core/base/text.h"

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

struct SlotKeys {
    Slot slot;
    std::string_view
        keys; ///< Separated by spaces, with # for the layer: Llama's, GPT-2's, and Mistral's own.
};

constexpr auto slotRows = std::to_array<SlotKeys>({
    {Slot::TokenEmbedding, "embed_tokens wte tok_embeddings"},
    {Slot::PositionEmbedding, "wpe"},
    {Slot::FinalNorm, "norm ln_f"},
    {Slot::Head, "lm_head output"},
    {Slot::RopeFactors, "rope_freqs"},
    {Slot::ShortRopeFactors, "rope_factors_short"},
    {Slot::LongRopeFactors, "rope_factors_long"},

    {Slot::MixerNorm, "layers.#.input_layernorm h.#.ln_1 layers.#.attention_norm"},
    {Slot::AfterMixerNorm, "layers.#.post_attention_layernorm"},
    // Gemma has both of the first two, and its post_attention_layernorm fills the slot above.
    {Slot::FeedForwardNorm,
     "layers.#.post_attention_layernorm layers.#.pre_feedforward_layernorm h.#.ln_2 layers.#.ffn_norm"},
    {Slot::AfterFeedForwardNorm, "layers.#.post_feedforward_layernorm"},

    {Slot::QueryKeyValue, "layers.#.self_attn.qkv_proj h.#.attn.c_attn"},
    {Slot::Query, "layers.#.self_attn.q_proj layers.#.attention.wq"},
    {Slot::Key, "layers.#.self_attn.k_proj layers.#.attention.wk"},
    {Slot::Value, "layers.#.self_attn.v_proj layers.#.attention.wv"},
    {Slot::AttentionOutput, "layers.#.self_attn.o_proj h.#.attn.c_proj layers.#.attention.wo"},
    {Slot::QueryNorm, "layers.#.self_attn.q_norm"},
    {Slot::KeyNorm, "layers.#.self_attn.k_norm"},

    {Slot::QueryDown, "layers.#.self_attn.q_a_proj"},
    {Slot::QueryDownNorm, "layers.#.self_attn.q_a_layernorm"},
    {Slot::QueryUp, "layers.#.self_attn.q_b_proj"},
    {Slot::KeyValueDown, "layers.#.self_attn.kv_a_proj_with_mqa"},
    {Slot::KeyValueDownNorm, "layers.#.self_attn.kv_a_layernorm"},
    {Slot::KeyValueUp, "layers.#.self_attn.kv_b_proj"},
    {Slot::KeyUp, "layers.#.self_attn.k_b_proj layers.#.self_attn.embed_q"},
    {Slot::ValueUp, "layers.#.self_attn.v_b_proj layers.#.self_attn.unembed_out"},

    // A GGUF's have their heads in another order, so they keep keys that pair with nothing of transformers'.
    {Slot::DeltaQueryKeyValue, "layers.#.linear_attn.in_proj_qkv blk.#.attn_qkv"},
    {Slot::DeltaGate, "layers.#.linear_attn.in_proj_z blk.#.attn_gate"},
    {Slot::DeltaStrength, "layers.#.linear_attn.in_proj_b blk.#.ssm_beta"},
    {Slot::DeltaDecay, "layers.#.linear_attn.in_proj_a blk.#.ssm_alpha"},
    {Slot::DeltaConvolution, "layers.#.linear_attn.conv1d blk.#.ssm_conv1d"},
    {Slot::DeltaDecayBias, "layers.#.linear_attn.dt_bias blk.#.ssm_dt.bias"},
    {Slot::DeltaLogRate, "layers.#.linear_attn.A_log"},
    {Slot::DeltaNegatedRate, "blk.#.ssm_a"},
    {Slot::DeltaNorm, "layers.#.linear_attn.norm"},
    {Slot::DeltaOutput, "layers.#.linear_attn.out_proj blk.#.ssm_out"},

    {Slot::Router, "layers.#.mlp.gate"},
    {Slot::RouterCorrection, "layers.#.mlp.gate.e_score_correction_bias"},
    {Slot::SharedExpertGate, "layers.#.mlp.shared_expert_gate"},

    {Slot::FeedForward, "layers.#.mlp h.#.mlp"},
    {Slot::SharedExpert, "layers.#.mlp.shared_expert"},
    {Slot::RoutedExperts, "layers.#.mlp.experts"},
    {Slot::GateUp, "gate_up_proj"},
    {Slot::Gate, "gate_proj"},
    {Slot::Up, "up_proj c_fc"},
    {Slot::Down, "down_proj c_proj"},
});

} // namespace

std::vector<std::string> keysOfSlot(Slot slot, std::int64_t layer)
{
    std::vector<std::string> keys;
    for (const std::string_view pattern :
         split(std::ranges::find(slotRows, slot, &SlotKeys::slot)->keys, ' ')) {
        std::string& key = keys.emplace_back(pattern);
        if (const std::size_t mark = key.find('#'); mark != std::string::npos)
            key.replace(mark, 1, std::to_string(layer));
    }
    return keys;
}

} // namespace quantloupe
