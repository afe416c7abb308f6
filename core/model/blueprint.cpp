#include "core/model/blueprint.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/model/gguf_names.h"
#include "core/model/model_sizes.h"
#include "core/model/module_names.h"
#include "core/model/tensor_key.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>

namespace quantloupe {
namespace {

constexpr std::int64_t anySize = 0;

std::int64_t sumIfStated(std::int64_t left, std::int64_t right)
{
    return left > 0 && right > 0 ? left + right : anySize;
}

/// Adds the modules that families have in common. A list of names is separated by spaces.
struct Drafter {
    ModelSizes sizes;
    Blueprint& blueprint;
    bool isGguf = false;

    std::int64_t queries() const { return sizes.heads * sizes.headSize; }
    std::int64_t keys() const { return sizes.keyValueHeads * sizes.headSize; }

    /// Each weight, and the bias that it may have.
    Drafter& add(std::string_view modules, const Shape& shape, Need need = Need::Always,
                 bool needsBias = false)
    {
        for (const std::string_view module : split(modules, ' ')) {
            blueprint.inEachLayer.push_back({weightOfModule(module), shape, need});
            blueprint.inEachLayer.push_back(
                {std::string(module) + ".bias", {shape.front()}, needsBias ? need : Need::Optional});
        }
        return *this;
    }

    Drafter& norms(std::string_view modules) { return add(modules, {sizes.hidden}); }

    Drafter& ends(std::string_view embedding, std::string_view lastNorm, std::string_view head = headModule)
    {
        blueprint.outsideLayers = {{weightOfModule(embedding), {sizes.vocabulary, sizes.hidden}},
                                   {weightOfModule(head), {sizes.vocabulary, sizes.hidden}, Need::Optional},
                                   {weightOfModule(lastNorm), {sizes.hidden}}};
        return *this;
    }

    /// What Llama has around its attention and its feed-forward block.
    Drafter& usualFrame()
    {
        return ends("embed_tokens", "norm").norms("input_layernorm post_attention_layernorm");
    }

    /// For a family whose config need not state the size of a head.
    Drafter& derivingHeadSize()
    {
        if (sizes.headSize == 0 && sizes.heads > 0 && !isGguf)
            sizes.headSize = sizes.hidden / sizes.heads;
        return *this;
    }

    struct AttentionForm {
        bool needsBiases = false;
        bool hasGatedQuery = false;
        std::string_view output = "self_attn.o_proj";
    };

    Drafter& attention(const AttentionForm& form)
    {
        add("self_attn.q_proj", {(form.hasGatedQuery ? 2 : 1) * queries(), sizes.hidden}, Need::FullAttention,
            form.needsBiases);
        add("self_attn.k_proj self_attn.v_proj", {keys(), sizes.hidden}, Need::FullAttention,
            form.needsBiases);
        return add(form.output, {sizes.hidden, queries()}, Need::FullAttention);
    }

    Drafter& attention() { return attention(AttentionForm{}); }
    Drafter& headNorms()
    {
        return add("self_attn.q_norm self_attn.k_norm", {sizes.headSize}, Need::FullAttention);
    }
    Drafter& wideHeadNorms()
    {
        return add("self_attn.q_norm", {queries()}).add("self_attn.k_norm", {keys()});
    }

    Drafter& latentAttention()
    {
        const std::int64_t query = sizes.heads * sumIfStated(sizes.plainKeySize, sizes.rotarySize);
        const Need ofLowRank = sizes.queryRank > 0 ? Need::Always : Need::Optional;
        add("self_attn.q_proj", {query, sizes.hidden}, Need::Optional);
        add("self_attn.q_a_proj", {sizes.queryRank, sizes.hidden}, ofLowRank);
        add("self_attn.q_a_layernorm", {sizes.queryRank}, ofLowRank);
        add("self_attn.q_b_proj", {query, sizes.queryRank}, ofLowRank);
        add("self_attn.kv_a_proj_with_mqa",
            {sumIfStated(sizes.keyValueRank, sizes.rotarySize), sizes.hidden});
        add("self_attn.kv_a_layernorm", {sizes.keyValueRank});
        add("self_attn.kv_b_proj",
            {sizes.heads * sumIfStated(sizes.plainKeySize, sizes.valueSize), sizes.keyValueRank});
        return add("self_attn.o_proj", {sizes.hidden, sizes.heads * sizes.valueSize});
    }

    /// Qwen's mix of gated attention and linear attention.
    Drafter& hybridAttention(std::string_view inputs)
    {
        attention({.hasGatedQuery = true}).headNorms();
        add(inputs, {anySize, sizes.hidden}, Need::LinearAttention);
        add("linear_attn.conv1d", {anySize, anySize, anySize}, Need::LinearAttention);
        return add("linear_attn.out_proj", {sizes.hidden, anySize}, Need::LinearAttention);
    }

    Drafter& mlp(std::string_view inputs = "mlp.gate_proj mlp.up_proj",
                 std::string_view output = "mlp.down_proj")
    {
        add(inputs, {sizes.feedForward, sizes.hidden}, Need::Dense);
        return add(output, {sizes.hidden, sizes.feedForward}, Need::Dense);
    }

    Drafter& fusedMlp()
    {
        add("mlp.gate_up_proj", {2 * sizes.feedForward, sizes.hidden}, Need::Dense);
        return add("mlp.down_proj", {sizes.hidden, sizes.feedForward}, Need::Dense);
    }

    Drafter& experts(std::int64_t inner, std::string_view router = "mlp.gate")
    {
        if (sizes.experts == 0)
            return *this;
        const std::string module = std::string(router.substr(0, router.find('.'))) + ".experts.";
        blueprint.inEachLayer.insert(
            blueprint.inEachLayer.end(),
            {{module + "gate_proj.weight", {inner, sizes.hidden}, Need::Experts, Projection::Gate},
             {module + "up_proj.weight", {inner, sizes.hidden}, Need::Experts, Projection::Up},
             {module + "down_proj.weight", {sizes.hidden, inner}, Need::Experts, Projection::Down}});
        return add(router, {sizes.experts, sizes.hidden}, Need::Experts);
    }

    /// Layers with experts of a size of their own, beside dense layers.
    Drafter& mlpOrExperts(const std::string& shared = "mlp.shared_expert")
    {
        const Need need = sizes.sharedFeedForward > 0 && sizes.experts > 0 ? Need::Experts : Need::Optional;
        add(shared + ".gate_proj " + shared + ".up_proj", {sizes.sharedFeedForward, sizes.hidden}, need);
        add(shared + ".down_proj", {sizes.hidden, sizes.sharedFeedForward}, need);
        return mlp().experts(sizes.expertFeedForward);
    }

    Drafter& sandwichNorms() { return norms("pre_feedforward_layernorm post_feedforward_layernorm"); }
};

void draftGpt2(Drafter& d)
{
    const std::int64_t hidden = d.sizes.hidden;
    d.blueprint.layerList = "h";
    d.sizes.feedForward = d.sizes.feedForward > 0 ? d.sizes.feedForward : 4 * hidden;
    d.ends("wte", "ln_f").norms("ln_1 ln_2").mlp("mlp.c_fc", "mlp.c_proj");
    d.add("attn.c_attn", {3 * hidden, hidden}).add("attn.c_proj", {hidden, hidden});
    d.blueprint.outsideLayers.push_back({"wpe.weight", {anySize, hidden}});
}

void draftBert(Drafter& d)
{
    d.blueprint.layerList = "encoder.layer";
    d.ends("embeddings.word_embeddings", "embeddings.LayerNorm");
    d.norms("attention.output.LayerNorm output.LayerNorm").mlp("intermediate.dense", "output.dense");
    // Pruning removes heads from single layers.
    d.add("attention.self.query attention.self.key attention.self.value", {anySize, d.sizes.hidden});
    d.add("attention.output.dense", {d.sizes.hidden, anySize});
}

struct BlueprintRow {
    std::string_view modelTypes;        ///< Without "_text"; for isListed().
    std::string_view ggufArchitectures; ///< For isListed().
    void (*draft)(Drafter& d);
    /// Its official releases come with Python files. In other families, such files may build any model.
    bool shipsCode = false;
};

constexpr auto blueprintRows = std::to_array<BlueprintRow>({
    {"llama mistral mixtral granite smollm3 ministral phimoe", "llama granite smollm3",
     [](Drafter& d) {
         d.derivingHeadSize().usualFrame().attention().mlp().experts(d.sizes.feedForward,
                                                                     "block_sparse_moe.gate");
     }},
    {"ministral3 ernie4_5 seed_oss gemma", "gemma", [](Drafter& d) { d.usualFrame().attention().mlp(); }},
    {"granitemoe", "",
     [](Drafter& d) {
         d.derivingHeadSize().usualFrame().attention().experts(d.sizes.feedForward,
                                                               "block_sparse_moe.router.layer");
     }},
    {"qwen2 qwen2_vl qwen2_5_vl", "qwen2 qwen2vl",
     [](Drafter& d) { d.derivingHeadSize().usualFrame().attention({.needsBiases = !d.isGguf}).mlp(); }},
    {"qwen2_moe", "qwen2moe",
     [](Drafter& d) { d.derivingHeadSize().usualFrame().attention().mlpOrExperts(); }},
    {"qwen3 qwen3_vl qwen3_moe qwen3_vl_moe", "qwen3 qwen3vl qwen3moe qwen3vlmoe",
     [](Drafter& d) { d.usualFrame().attention().headNorms().mlp().experts(d.sizes.expertFeedForward); }},
    {"qwen3_next", "",
     [](Drafter& d) {
         d.usualFrame().hybridAttention("linear_attn.in_proj_qkvz linear_attn.in_proj_ba").mlpOrExperts();
     }},
    {"qwen3_5 qwen3_5_moe", "",
     [](Drafter& d) {
         d.usualFrame().mlpOrExperts().hybridAttention(
             "linear_attn.in_proj_qkv linear_attn.in_proj_z linear_attn.in_proj_a linear_attn.in_proj_b");
     }},
    {"gemma2", "gemma2", [](Drafter& d) { d.usualFrame().sandwichNorms().attention().mlp(); }},
    {"gemma3", "gemma3", [](Drafter& d) { d.usualFrame().sandwichNorms().attention().headNorms().mlp(); }},
    {"phi3", "phi3",
     [](Drafter& d) {
         d.derivingHeadSize().usualFrame().fusedMlp();
         d.add("self_attn.qkv_proj", {sumIfStated(d.queries(), 2 * d.keys()), d.sizes.hidden});
         d.add("self_attn.o_proj", {d.sizes.hidden, d.queries()});
     },
     true},
    {"phi", "",
     [](Drafter& d) {
         d.derivingHeadSize().ends("embed_tokens", "final_layernorm").norms("input_layernorm");
         d.attention({.output = "self_attn.dense"}).mlp("mlp.fc1", "mlp.fc2");
     }},
    {"deepseek_v2 deepseek_v3 kimi_k2", "",
     [](Drafter& d) { d.usualFrame().latentAttention().mlpOrExperts("mlp.shared_experts"); }, true},
    {"glm4", "glm4",
     [](Drafter& d) {
         d.usualFrame().norms("post_self_attn_layernorm post_mlp_layernorm").attention().fusedMlp();
     }},
    {"glm4_moe ernie4_5_moe", "",
     [](Drafter& d) { d.usualFrame().attention().mlpOrExperts("mlp.shared_experts"); }},
    {"gpt_oss", "gpt-oss",
     [](Drafter& d) { d.usualFrame().attention().experts(d.sizes.feedForward, "mlp.router"); }},
    {"minimax_m2", "",
     [](Drafter& d) {
         d.usualFrame().attention().wideHeadNorms().experts(d.sizes.feedForward, "block_sparse_moe.gate");
     },
     true},
    {"olmoe", "olmoe",
     [](Drafter& d) {
         d.derivingHeadSize().usualFrame().attention().wideHeadNorms().experts(d.sizes.feedForward);
     }},
    {"olmo2 olmo3", "olmo2",
     [](Drafter& d) {
         d.derivingHeadSize().ends("embed_tokens", "norm").attention().wideHeadNorms().mlp();
         d.norms("post_attention_layernorm post_feedforward_layernorm");
     }},
    {"cohere cohere2", "",
     [](Drafter& d) {
         d.derivingHeadSize().ends("embed_tokens", "norm").norms("input_layernorm").attention().mlp();
     }},
    {"starcoder2", "",
     [](Drafter& d) { d.derivingHeadSize().usualFrame().attention().mlp("mlp.c_fc", "mlp.c_proj"); }},
    {"gpt_neox", "",
     [](Drafter& d) {
         d.ends("embed_in", "final_layer_norm", "embed_out")
             .norms("input_layernorm post_attention_layernorm");
         d.add("attention.query_key_value", {3 * d.sizes.hidden, d.sizes.hidden});
         d.add("attention.dense", {d.sizes.hidden, d.sizes.hidden})
             .mlp("mlp.dense_h_to_4h", "mlp.dense_4h_to_h");
     }},
    {"gpt2", "gpt2", draftGpt2},
    {"bert roberta xlm-roberta", "", draftBert},
    {"nemotron_h", "", [](Drafter& d) { d.ends("embeddings", "norm_f"); }, true},
});

void indexByKey(std::span<const ExpectedTensor> tensors,
                std::map<std::string, std::size_t, std::less<>>& keys)
{
    for (std::size_t index = 0; index < tensors.size(); ++index)
        keys.emplace(tensorKey(tensors[index].name), index);
}

} // namespace

std::optional<Blueprint> Blueprint::of(const Config& config, const Metadata& metadata,
                                       const ModelDescription& model)
{
    const Config& nested = configMember(config, "text_config");
    const Config& own = nested.is_object() ? nested : config;
    Blueprint blueprint;
    blueprint.familyName = model.isGguf() ? model.ggufArchitecture : configString(own, "model_type");
    std::string_view name = blueprint.familyName;
    if (constexpr std::string_view suffix = "_text"; name.ends_with(suffix))
        name.remove_suffix(suffix.size());
    const auto* row = std::ranges::find_if(blueprintRows, [&](const BlueprintRow& each) {
        return isListed(name, model.isGguf() ? each.ggufArchitectures : each.modelTypes);
    });
    if (row == blueprintRows.end() || (model.hasOwnCode && !row->shipsCode) || model.hasIrregularLayers)
        return std::nullopt;
    Drafter drafter{model.isGguf() ? ModelSizes::ofGguf(metadata, model.ggufArchitecture)
                                   : ModelSizes::ofConfig(own),
                    blueprint, model.isGguf()};
    if (drafter.sizes.layers == 0 || drafter.sizes.hidden == 0)
        return std::nullopt;

    row->draft(drafter);
    blueprint.layers = drafter.sizes.layers;
    const Family& family = familyOfModelType(name);
    blueprint.storesGainsOfNorms = model.isGguf() || !(family.normsAddOne || family.ggufAddsOneToNorms);
    blueprint.m_ggufFamily = model.isGguf() ? model.family : nullptr;
    indexByKey(blueprint.outsideLayers, blueprint.m_outerKeys);
    indexByKey(blueprint.inEachLayer, blueprint.m_layerKeys);
    return blueprint;
}

Blueprint::Match Blueprint::find(std::string_view name) const
{
    const std::string key = tensorKey(
        m_ggufFamily != nullptr ? nameBeforeGguf(name, *m_ggufFamily).value_or("") : std::string(name));
    Match match;
    if (const auto outer = m_outerKeys.find(key); outer != m_outerKeys.end()) {
        match.tensor = &outsideLayers[outer->second];
        match.prefix = name.substr(0, name.find(key.substr(0, key.find('.'))));
        return match;
    }
    const std::string list = std::string(layerList) + '.';
    const std::size_t dot = key.find('.', list.size());
    if (!key.starts_with(list) || dot == std::string::npos)
        return match;
    match.layer = parseInteger<std::uint32_t>(key.substr(list.size(), dot - list.size()));
    match.prefix = name.substr(0, name.find(list));
    if (const auto inner = m_layerKeys.find(key.substr(dot + 1)); match.layer && inner != m_layerKeys.end())
        match.tensor = &inEachLayer[inner->second];
    return match;
}

std::string Blueprint::nameOf(const ExpectedTensor& tensor, std::optional<std::uint32_t> layer,
                              std::string_view prefix) const
{
    std::string name = layer ? fmt::format("{}.{}.{}", layerList, *layer, tensor.name) : tensor.name;
    if (m_ggufFamily != nullptr)
        return nameInGguf(name, layer, *m_ggufFamily).value_or(name);
    return name.insert(0, prefix);
}

bool marksDraftModel(std::string_view name)
{
    return isListed(name, "fc.weight model.fc.weight midlayer.* d2t");
}

} // namespace quantloupe
