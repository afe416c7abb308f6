#include "core/model/spellings.h"

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

using enum TensorKind;
using enum LeafSpelling::Where;

constexpr auto leafRows = std::to_array<LeafSpelling>({
    {"*lm_head*", Head},
    {"output output_layer embed_out head unembedding vocab_projector output_projection lm_loss", Head,
     Projection::None, OutsideLayers},
    {"score classifier qa_outputs", TaskHead, Projection::None, OutsideLayers},
    {"embeddings_project embedding_hidden_mapping_in", Linear},
    {words::tokenEmbeddings, Embedding},
    {words::otherLookupTables, Embedding},
    {"*embed* *embd* *_emb emb token_types *codebook* *rel_pos* *_bias*", Embedding},
    {"router shared_expert_gate ffn_gate_inp ffn_gate_inp_shexp", Router},
    {"*norm*", Norm},

    {"qkv c_attn query_key_value wqkv w_pack", Linear, Projection::QueryKeyValue},
    {"q query wq q_attn", Linear, Projection::Query},
    {"k key wk", Linear, Projection::Key},
    {"v value wv", Linear, Projection::Value},
    {"q_a wq_a", Linear, Projection::QueryDown},
    {"q_b wq_b", Linear, Projection::QueryUp},
    {"kv_a wkv_a kv_a_mqa", Linear, Projection::KeyValueDown},
    {"kv_b wkv_b", Linear, Projection::KeyValueUp},
    {"k_b", Linear, Projection::KeyUp},
    {"v_b", Linear, Projection::ValueUp},
    {"o", Linear, Projection::Output},
    {"out output wo c dense proj output_linear", Linear, Projection::Output, InAttention},
    {"input_linear", Linear, Projection::Query, InAttention},
    {"in_proj_a in_proj_b in_proj_ba", Linear, Projection::DecayGate},

    {"gate_up input_linear mlp1_weight", Linear, Projection::GateUp},
    {"gate w1 wi_0", Linear, Projection::Gate},
    {"up w3 c_fc fc1 fc_in lin1 wi wi_1 intermediate dense_h_to_4h", Linear, Projection::Up},
    {"down w2 c fc2 fc_out lin2 wo output dense_4h_to_h output_linear mlp2_weight", Linear, Projection::Down},
});

struct BranchSpelling {
    std::string_view words;
    Branch branch;
};

/// In lower case. The first row that fits wins.
constexpr auto branchRows = std::to_array<BranchSpelling>({
    {"encdecattention cross_attn encoder_attn crossattention attn2", Branch::CrossAttention},
    {"self_attn attn attn1 attention self_attention selfattention", Branch::Attention},
    {"indexer", Branch::Indexer},
    {"shared_expert* shared_mlp", Branch::SharedExpert},
    {"*experts expert switch_mlp", Branch::RoutedExpert},
    {"mlp ffn ff feed_forward block_sparse_moe moe densereludense", Branch::FeedForward},
    {"self net layer", Branch::None},
});

struct UsualSpelling {
    std::string_view word;
    std::string_view usual;
    std::string_view before; ///< Empty for any.
};

constexpr auto usualRows = std::to_array<UsualSpelling>({
    {"block_sparse_moe", "mlp"},
    {"feed_forward", "mlp"},
    {"switch_mlp", "experts"},
    {"shared_experts", "shared_expert"},
    {"router", "gate"},
    {"w1", "gate_proj"},
    {"w2", "down_proj"},
    {"w3", "up_proj"},
    {"W_pack", "qkv_proj"},
    {"input_linear", "experts.gate_up_proj", "block_sparse_moe"},
    {"output_linear", "experts.down_proj", "block_sparse_moe"},
    {"layer", "", "router"},
    {"gate_up_proj_bias", "gate_up_proj.bias"},
    {"down_proj_bias", "down_proj.bias"},
    {"gamma", "weight"},
    {"beta", "bias"},
});

constexpr auto fusionRows = std::to_array<Fusion>({
    {"qkv_proj", "q_proj k_proj v_proj", true},
    {"to_qkv", "to_q to_k to_v", true},
    {"gate_up_proj", "gate_proj up_proj", true},
    {"w13", "w1 w3", true},
    {"fused_qkv_a_proj", "q_a_proj kv_a_proj_with_mqa", true},
    {"fused_qkv_a_proj_with_mqa", "q_a_proj kv_a_proj_with_mqa", false},
    {"kv_b_proj", "k_b_proj v_b_proj", false},
});

bool fitsListedWord(std::string_view word, std::string_view listed)
{
    const bool hasAnyStart = listed.starts_with('*');
    const bool hasAnyEnd = listed.ends_with('*');
    listed = listed.substr(hasAnyStart ? 1 : 0, listed.size() - (hasAnyStart ? 1 : 0) - (hasAnyEnd ? 1 : 0));
    if (hasAnyStart)
        return hasAnyEnd ? word.find(listed) != std::string_view::npos : word.ends_with(listed);
    return hasAnyEnd ? word.starts_with(listed) : word == listed;
}

} // namespace

bool isListed(std::string_view word, std::string_view list)
{
    while (!list.empty()) {
        const std::string_view listed = list.substr(0, list.find(' '));
        if (fitsListedWord(word, listed))
            return true;
        list.remove_prefix(std::min(listed.size() + 1, list.size()));
    }
    return false;
}

std::span<const LeafSpelling> leafSpellings()
{
    return leafRows;
}

std::string_view withoutAffixes(std::string_view word)
{
    for (const std::string_view prefix : {"to_", "attn_", "ffn_"})
        word.remove_prefix(word.starts_with(prefix) ? prefix.size() : 0);
    for (const std::string_view suffix : {"_exps", "_shexp", "_with_mqa", "_proj", "_lin"})
        word.remove_suffix(word.ends_with(suffix) ? suffix.size() : 0);
    return word;
}

std::string_view projectionLabel(Projection projection)
{
    constexpr auto labels =
        std::to_array<std::string_view>({"qkv", "q", "q_a", "q_b", "k", "kv_a", "kv_b", "k_b", "v_b", "v",
                                         "o", "", "gate_up", "gate", "up", "down", ""});
    static_assert(labels.size() == static_cast<std::size_t>(Projection::None) + 1);
    return labels[static_cast<std::size_t>(projection)];
}

std::optional<Branch> branchOfWord(std::string_view word)
{
    const auto* row = std::ranges::find_if(
        branchRows, [&](const BranchSpelling& each) { return isListed(word, each.words); });
    return row == branchRows.end() ? std::nullopt : std::optional(row->branch);
}

std::string_view usualSpelling(std::string_view word, std::string_view before)
{
    const auto* row = std::ranges::find_if(usualRows, [&](const UsualSpelling& each) {
        return each.word == word && (each.before.empty() || each.before == before);
    });
    return row == usualRows.end() ? word : row->usual;
}

std::span<const Fusion> fusions()
{
    return fusionRows;
}

} // namespace quantloupe
