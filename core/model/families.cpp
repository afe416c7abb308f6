#include "core/model/families.h"

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

constexpr auto gpt2GgufNames = std::to_array<GgufName>({
    {"token_embd", "wte"},
    {"position_embd", "wpe"},
    {"output_norm", "ln_f"},
    {"blk.#.attn_norm", "h.#.ln_1"},
    {"blk.#.attn_qkv", "h.#.attn.c_attn"},
    {"blk.#.attn_output", "h.#.attn.c_proj"},
    {"blk.#.ffn_norm", "h.#.ln_2"},
    {"blk.#.ffn_up", "h.#.mlp.c_fc"},
    {"blk.#.ffn_down", "h.#.mlp.c_proj"},
});

constexpr auto bertGgufNames = std::to_array<GgufName>({
    {"token_embd", "embeddings.word_embeddings"},
    {"token_types", "embeddings.token_type_embeddings"},
    {"position_embd", "embeddings.position_embeddings"},
    {"token_embd_norm", "embeddings.LayerNorm"},
    {"blk.#.attn_q", "encoder.layer.#.attention.self.query"},
    {"blk.#.attn_k", "encoder.layer.#.attention.self.key"},
    {"blk.#.attn_v", "encoder.layer.#.attention.self.value"},
    {"blk.#.attn_output", "encoder.layer.#.attention.output.dense"},
    {"blk.#.attn_output_norm", "encoder.layer.#.attention.output.LayerNorm"},
    {"blk.#.ffn_up", "encoder.layer.#.intermediate.dense"},
    {"blk.#.ffn_down", "encoder.layer.#.output.dense"},
    {"blk.#.layer_output_norm", "encoder.layer.#.output.LayerNorm"},
});

constexpr auto gemmaGgufNames =
    std::to_array<GgufName>({{"blk.#.ffn_norm", "layers.#.pre_feedforward_layernorm"}});
/// The converter reorders the heads in all else of the delta rule. Its attn_qkv is part of that.
constexpr auto deltaRuleGgufNames = std::to_array<GgufName>({
    {"blk.#.attn_qkv", ""},
    {"blk.#.ssm_norm", "layers.#.linear_attn.norm"},
});
constexpr auto phi3GgufNames = std::to_array<GgufName>({{"blk.#.ffn_up", "layers.#.mlp.gate_up_proj"}});
constexpr auto glm4GgufNames = std::to_array<GgufName>({
    {"blk.#.ffn_up", "layers.#.mlp.gate_up_proj"},
    {"blk.#.post_attention_norm", "layers.#.post_self_attn_layernorm"},
    {"blk.#.post_ffw_norm", "layers.#.post_mlp_layernorm"},
});

constexpr auto outsideLayers = LeafSpelling::Where::OutsideLayers;
constexpr auto bertSpellings =
    std::to_array<LeafSpelling>({{"decoder", TensorKind::Head, Projection::None, outsideLayers}});
constexpr auto whisperSpellings =
    std::to_array<LeafSpelling>({{"proj_out", TensorKind::Head, Projection::None, outsideLayers}});
constexpr auto ctrlSpellings = std::to_array<LeafSpelling>({{"w", TensorKind::Embedding}});
constexpr auto hunyuanSpellings = std::to_array<LeafSpelling>({{"wg", TensorKind::Router}});

constexpr std::string_view conv1dModules = "c_attn q_attn c_fc c_proj";

/// The first row that lists a name wins, so the rows with a `*` come last.
constexpr auto familyRows = std::to_array<Family>({
    {.modelTypes = "gpt2 gpt-sw3",
     .ggufArchitectures = "gpt2",
     .inputsFirstModules = conv1dModules,
     .ggufNames = gpt2GgufNames},
    {.modelTypes = "openai-gpt imagegpt decision_transformer clvp*", .inputsFirstModules = conv1dModules},
    {.modelTypes = "bert",
     .ggufArchitectures = "bert",
     .spellings = bertSpellings,
     .ggufNames = bertGgufNames},
    {.modelTypes = "roberta xlm-roberta modernbert", .spellings = bertSpellings},
    {.modelTypes = "gpt_oss",
     .ggufArchitectures = "gpt-oss",
     .expertOrder = ExpertOrder::InputsFirst,
     .interleavesGateAndUp = true,
     .hasFlatNames = true,
     .hasCustomRouter = true},
    {.modelTypes = "llama4",
     .ggufArchitectures = "llama4",
     .expertOrder = ExpertOrder::InputsFirst,
     .hasFlatNames = true},
    {.modelTypes = "aria", .expertOrder = ExpertOrder::InputsFirst},
    {.modelTypes = "qwen3_vl_moe",
     .ggufArchitectures = "qwen3vlmoe",
     .expertOrder = ExpertOrder::ByShape,
     .hasFlatNames = true},
    {.modelTypes = "qwen3_next qwen3_5 qwen3_5_moe",
     .ggufArchitectures = "qwen3next qwen35 qwen35moe",
     .hasFlatNames = true,
     .ggufAddsOneToNorms = true,
     .ggufNames = deltaRuleGgufNames},
    {.modelTypes = "gemma paligemma",
     .ggufArchitectures = "gemma",
     .normsAddOne = true,
     .hasFlatNames = true,
     .ggufAddsOneToNorms = true,
     .ggufTrimsVocabulary = true},
    {.modelTypes = "gemma2 gemma3",
     .ggufArchitectures = "gemma2 gemma3 gemma-embedding",
     .normsAddOne = true,
     .hasFlatNames = true,
     .ggufAddsOneToNorms = true,
     .ggufTrimsVocabulary = true,
     .ggufNames = gemmaGgufNames},
    {.modelTypes = "nemotron", .ggufArchitectures = "nemotron minimax-m3", .ggufAddsOneToNorms = true},
    {.modelTypes = "whisper moonshine", .spellings = whisperSpellings},
    {.modelTypes = "ctrl", .spellings = ctrlSpellings},
    {.modelTypes = "hunyuan_v1_moe", .spellings = hunyuanSpellings},
    {.modelTypes = "phi3", .ggufArchitectures = "phi3", .hasFlatNames = true, .ggufNames = phi3GgufNames},
    {.modelTypes = "glm4", .ggufArchitectures = "glm4", .hasFlatNames = true, .ggufNames = glm4GgufNames},
    {.modelTypes = "llama mistral mixtral mistral3",
     .ggufArchitectures = "llama llama-embed mistral3",
     .hasFlatNames = true,
     .ggufPermutesHeads = true},
    {.modelTypes =
         "arcee arctic baichuan bailing_moe chameleon deci deepseek granite granitemoe granitemoeshared "
         "granitemoehybrid internlm2 llada minicpm nanbeige olmo smollm3 xverse",
     .ggufArchitectures = "arcee arctic baichuan bailingmoe chameleon deci deepseek granite granite_swa "
                          "granitehybrid granitemoe "
                          "internlm2 llada minicpm nanbeige olmo smollm3 xverse",
     .ggufPermutesHeads = true},
    {.modelTypes = "gemma*",
     .ggufArchitectures = "gemma*",
     .hasFlatNames = true,
     .ggufTrimsVocabulary = true,
     .ggufNames = gemmaGgufNames},
    {.modelTypes = "llama* qwen* mistral* deepseek_v3* phi3* glm4*", .hasFlatNames = true},
});

constexpr Family unknownFamily{};

const Family& findFamily(std::string_view name, std::string_view Family::* list)
{
    const auto* row =
        std::ranges::find_if(familyRows, [&](const Family& each) { return isListed(name, each.*list); });
    return row == familyRows.end() ? unknownFamily : *row;
}

} // namespace

const Family& familyOfModelType(std::string_view modelType)
{
    if (constexpr std::string_view suffix = "_text"; modelType.ends_with(suffix))
        modelType.remove_suffix(suffix.size());
    return findFamily(modelType, &Family::modelTypes);
}

const Family& familyOfGgufArchitecture(std::string_view architecture)
{
    return findFamily(architecture, &Family::ggufArchitectures);
}

} // namespace quantloupe
