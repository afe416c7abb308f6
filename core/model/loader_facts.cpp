#include "core/model/loader_facts.h"

#include "core/base/text.h"
#include "core/model/module_names.h"

#include <fmt/format.h>

#include <algorithm>

namespace quantloupe {
namespace {

constexpr TriedForms untried{};
constexpr TriedForms allLayers{.loads = "fp8 e4m3 int nvfp4 mixed"};
constexpr TriedForms layersAndHead{.loads = "fp8 e4m3 int nvfp4 mixed head", .refuses = "embedding"};
constexpr TriedForms layersAlone{.loads = allLayers.loads, .refuses = "head embedding"};
constexpr TriedForms allMatrices{.loads = "fp8 e4m3 int nvfp4 mixed head embedding"};
/// transformers initializes these families through each layer's `weight`, which a packed layer lacks.
constexpr TriedForms nothingPacked{.loads = "fp8 e4m3", .refuses = "int nvfp4"};
constexpr TriedForms noForm{.refuses = "fp8 e4m3 int nvfp4"};

using enum SeparateExperts;

/// The columns are those of LoaderFacts: the model types, transformers, vLLM, and then the exceptions.
constexpr auto loaderRows = std::to_array<LoaderFacts>({
    {"llama qwen2 qwen3 qwen2_5_vl qwen3_vl gemma3 gemma3_text phi phi3 gptj olmo2 smollm3 "
     "stablelm starcoder2",
     layersAndHead, allMatrices},
    {"mistral mixtral cohere glm4 granite llava", layersAndHead, layersAndHead},
    {"gemma", layersAndHead, {.loads = layersAndHead.loads, .misreads = "embedding"}},
    {"opt gemma2", layersAndHead, layersAlone},
    {"gpt_oss", layersAndHead, {.loads = allLayers.loads, .refuses = "head", .misreads = "embedding"}},
    {"bloom", layersAndHead, {.loads = "e4m3", .refuses = "fp8 int nvfp4"}},
    {"jamba mistral3", layersAndHead, untried},

    {"qwen2_moe qwen3_moe deepseek_v2 deepseek_v3 deepseek_v32 glm_moe_dsa olmoe", layersAndHead, allMatrices,
     Both},
    {"glm4_moe", layersAndHead, layersAndHead, Both},
    {"qwen3_next", layersAndHead, layersAlone, Both},
    {"qwen3_vl_moe gemma4_text", layersAndHead, allMatrices, Vllm},
    {"granitemoe granitemoeshared", layersAndHead, layersAndHead, Vllm},
    {"llama4 llama4_text", layersAndHead, layersAndHead, VllmAndCompressed},

    {"gpt_bigcode", nothingPacked, allMatrices},
    {"t5", nothingPacked, noForm},
    {"falcon", {.loads = "e4m3", .refuses = "int nvfp4", .misreads = "fp8"}, untried},
    {"mamba", {.loads = "e4m3", .refuses = "fp8 int nvfp4"}, untried},
    {"mamba2",
     {.loads = "e4m3", .refuses = "int nvfp4"},
     {.loads = "e4m3 int nvfp4 mixed", .refuses = "head"}},
    {"dinov2", noForm, noForm},

    {.modelTypes = "qwen3_5 qwen3_5_text qwen3_5_moe qwen3_5_moe_text",
     .transformers = layersAndHead,
     .vllm = layersAndHead,
     .separateExperts = Both,
     .fusedModules = "in_proj_qkv in_proj_z"},
    {.modelTypes = "gemma3n_text",
     .transformers = layersAndHead,
     .vllm = layersAlone,
     .plainModules = "*.altup.*",
     .renamings = {{{"model.altup_proj", "model.self_decoder.altup_proj"},
                    {"model.per_layer_model", "model.self_decoder.per_layer_model"}}}},
    {.modelTypes = "gpt_neox",
     .transformers = layersAndHead,
     .vllm = allMatrices,
     .renamings = {{{"embed_out", "lm_head"}}}},
    {.modelTypes = "phimoe",
     .transformers = layersAndHead,
     .vllm = allMatrices,
     .renamings = {{{"block_sparse_moe.gate", "mlp.router"}, {"block_sparse_moe.experts", "mlp.experts"}}}},
    {.modelTypes = "minimax_m2",
     .transformers = layersAndHead,
     .vllm = allMatrices,
     .renamings = {{{"block_sparse_moe.experts", "mlp.experts"}}}},
    {.modelTypes = "nemotron_h",
     .transformers = {.loads = "e4m3 int nvfp4 mixed head", .refuses = "fp8"},
     .vllm = {.loads = layersAndHead.loads},
     .renamings = {{{"backbone.", "model."}}}},
    {.modelTypes = "deepseek_v4",
     .transformers = {.loads = "fp8 e4m3 int nvfp4", .misreads = "mixed head"},
     .plainModules = "*.compressor.*",
     .fusedModules = "wq_a wkv",
     .plainPattern = R"(re:.*\.(compressor|indexer)\.)",
     .statesExpertType = true},
    {.modelTypes = "bert",
     .transformers = layersAndHead,
     .vllm = layersAlone,
     .plainModules = "cls.* *pooler.*",
     .fusedModules = "query key value",
     .tiedHead = "cls.predictions.decoder",
     .renamings = {{{"attention.self.query", "attention.output.qkv_proj"}}}},
    {.modelTypes = "modernbert",
     .transformers = nothingPacked,
     .plainModules = "head.*",
     .tiedHead = "decoder"},
    {.modelTypes = "whisper",
     .transformers = layersAndHead,
     .vllm = {.loads = "fp8", .refuses = "e4m3 int nvfp4", .misreads = "fp8-kept"},
     .fusedModules = "k_proj v_proj",
     .tiedHead = "proj_out"},
});

const LoaderFacts* findLoaderRow(std::string_view modelType)
{
    const auto* row = std::ranges::find_if(
        loaderRows, [&](const LoaderFacts& each) { return isListed(modelType, each.modelTypes); });
    return row == loaderRows.end() ? nullptr : row;
}

void addRenamed(std::string_view module, const LoaderFacts& facts, std::vector<std::string>& spellings)
{
    for (const auto& [from, to] : facts.renamings) {
        if (const std::size_t at = module.find(from); !from.empty() && at != std::string_view::npos)
            spellings.push_back(std::string(module).replace(at, from.size(), to));
    }
}

} // namespace

LoaderFacts loaderFactsOf(const ModelDescription& model)
{
    const std::string modelType = lowercase(model.modelType);
    if (const LoaderFacts* row = findLoaderRow(modelType))
        return *row;
    const LoaderFacts* inner = findLoaderRow(modelType + "_text");
    LoaderFacts facts = inner != nullptr ? *inner : LoaderFacts();
    facts.modelTypes = facts.transformers.loads = facts.vllm.loads = {};
    return facts;
}

std::vector<std::string> spellingsOfModule(std::string_view module, const LoaderFacts& facts)
{
    std::vector<std::string> spellings{std::string(module)};
    addRenamed(module, facts, spellings);
    return spellings;
}

std::vector<std::string> spellingsInAnyFamily(std::string_view module)
{
    std::vector<std::string> spellings{std::string(module)};
    for (const LoaderFacts& row : loaderRows)
        addRenamed(module, row, spellings);
    return spellings;
}

std::optional<std::string> fusedSetOf(std::string_view name, const LoaderFacts& facts)
{
    if (std::optional<std::string> usual = fusedModuleOf(name))
        return usual;
    const std::string_view module = moduleOfWeight(name);
    for (const std::string_view members : {facts.fusedModules, std::string_view("in_proj_a in_proj_b")}) {
        if (isListed(leafName(module), members))
            return modulePrefix(module).append(members);
    }
    return std::nullopt;
}

std::optional<std::string> expertsModuleOf(std::string_view name, const TensorRole& role)
{
    if (const std::optional<std::string_view> module = expertsModuleOf(name))
        return std::string(*module);
    if (role.isStack && role.isModuleWeight)
        return modulePrefix(moduleOfWeight(name)) + "experts";
    return std::nullopt;
}

std::string weightOfExpert(std::string_view expertsModule, std::int64_t expert, Projection projection)
{
    return fmt::format("{}.{}.{}_proj.weight", expertsModule, expert, projectionLabel(projection));
}

ComfyNaming comfyNamingOf(std::string_view name)
{
    // The converter knows AuraFlow, PixArt, Z-Image, Flux, SD3 and UNets by names such as these.
    if (isListed(name, "joint_transformer_blocks.* single_transformer_blocks.* pos_embed.proj.* "
                       "noise_refiner.0.attention.to_k.* down_blocks.* up_blocks.* mid_block.*"))
        return ComfyNaming::Converted;
    return isListed(name, "model.diffusion_model.* double_blocks.* joint_blocks.* input_blocks.*")
               ? ComfyNaming::Native
               : ComfyNaming::Unknown;
}

} // namespace quantloupe
