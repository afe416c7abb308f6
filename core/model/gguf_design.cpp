#include "core/model/gguf_design.h"

#include "core/base/assertion.h"
#include "core/base/error.h"
#include "core/base/list_of.h"
#include "core/base/text.h"
#include "core/model/architecture.h"
#include "core/model/gguf_names.h"
#include "core/model/model_settings.h"

#include <cmath>

namespace quantloupe {
namespace {

/// Each is held against transformers, in llama.cpp, by tests/interop/test_gguf_writing.py.
struct ConvertedFamily {
    std::string_view modelType;
    std::string_view architecture;
    std::string_view biases;      ///< The modules whose biases llama.cpp adds: see isListed().
    bool hasFreeHeadSize = false; ///< Its heads together may be wider or narrower than the model.
    bool takesRopeFactors = false;
};

constexpr auto convertedFamilies = std::to_array<ConvertedFamily>({
    {"gpt2", "gpt2", "*"},
    {"llama", "llama", "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down", true, true},
    {"mistral", "llama", "", true, true},
    {"qwen2", "qwen2", "attn_q attn_k attn_v"},
    {"qwen3", "qwen3", "", true},
});

const ConvertedFamily* findConvertedFamily(const ModelDescription& model)
{
    const auto* row = std::ranges::find(convertedFamilies, model.modelType, &ConvertedFamily::modelType);
    return row == convertedFamilies.end() ? nullptr : row;
}

class GgufDesigner {
public:
    GgufDesigner(const ModelDescription& model, const ConvertedFamily& family, Architecture architecture,
                 const std::string& title)
        : m_description(model), m_family(family), m_model(std::move(architecture)), m_title(title)
    {
    }

    GgufDesign design(std::int64_t vocabulary)
    {
        requireSameArithmetic();
        m_design.keys.addText("general.architecture", m_family.architecture);
        m_design.keys.addText("general.type", "model");
        m_design.keys.addText("general.name", m_title);
        addSizes(vocabulary);
        if (!m_model.learnsPositions)
            addRope();

        m_design.slots.push_back({"token_embd.weight", {vocabulary, m_model.hidden}});
        if (m_model.learnsPositions)
            m_design.slots.push_back(
                {"position_embd.weight", {m_model.longestContext, m_model.hidden}, false, true});
        for (std::size_t layer = 0; layer < m_model.layers.size(); ++layer)
            addLayer(fmt::format("blk.{}.", layer));
        addNorm("output_norm", m_model.hidden);
        m_design.slots.push_back({"output.weight", {vocabulary, m_model.hidden}, m_model.tiesEmbeddings});

        for (const LayerDesign& layer : m_model.layers) {
            if (layer.slidingWindow > 0 && layer.slidingWindow < m_model.longestContext)
                m_design.ignoredWindow = layer.slidingWindow;
        }
        return std::move(m_design);
    }

private:
    Error unfollowed(std::string_view what) const
    {
        return usageError("Cannot write {} as a GGUF: llama.cpp would not follow {}, and so would compute "
                          "another model.",
                          m_title, what);
    }

    void requireSameArithmetic() const
    {
        constexpr std::size_t mostLayers = 512;
        if (m_model.layers.size() > mostLayers)
            throw usageError("Cannot write {} as a GGUF: llama.cpp takes at most {} layers.", m_title,
                             mostLayers);
        if (m_model.usesGelu == m_model.gatesFeedForward)
            throw unfollowed("its activation function");
        if (!m_family.hasFreeHeadSize && m_model.heads * m_model.headSize != m_model.hidden)
            throw unfollowed("its head_dim");
        const auto usualScale = static_cast<float>(1 / std::sqrt(m_model.headSize));
        if (std::ranges::count(m_model.layers, usualScale, &LayerDesign::attentionScale) !=
            std::ssize(m_model.layers))
            throw unfollowed("its scale of attention scores");
    }

    std::string keyOf(std::string_view name) const
    {
        return fmt::format("{}.{}", m_family.architecture, name);
    }

    void addCount(std::string_view name, std::int64_t value)
    {
        if (value > INT32_MAX)
            throw unfollowed(fmt::format("a {} of {}", name, value));
        m_design.keys.addCount(keyOf(name), static_cast<std::uint32_t>(value));
    }

    void addNumber(std::string_view name, double value)
    {
        m_design.keys.addNumber(keyOf(name), static_cast<float>(value));
    }

    void addSizes(std::int64_t vocabulary)
    {
        addCount("block_count", std::ssize(m_model.layers));
        addCount("context_length", m_model.longestContext);
        addCount("embedding_length", m_model.hidden);
        addCount("feed_forward_length", m_model.feedForward);
        addCount("vocab_size", vocabulary);
        addCount("attention.head_count", m_model.heads);
        addCount("attention.head_count_kv", m_model.keyValueHeads);
        addCount("attention.key_length", m_model.headSize);
        addCount("attention.value_length", m_model.headSize);
        addNumber(m_model.normsCenter ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon",
                  m_model.normEpsilon);
    }

    /// What llama.cpp makes of the base, the stretch and the original context alone.
    Rope ropeOfType(std::string_view type) const
    {
        const Rope& rope = m_model.rope;
        Config parameters = {{"rope_type", type},
                             {"rope_theta", rope.base},
                             {"factor", rope.stretch},
                             {"max_position_embeddings", m_model.longestContext},
                             {"original_max_position_embeddings", rope.shortContext}};
        return Rope::read({std::move(parameters), m_title}, rope.size());
    }

    void addRope()
    {
        const Rope& rope = m_model.rope;
        addCount("rope.dimension_count", rope.size());
        addNumber("rope.freq_base", rope.base);
        if (rope.scaling == Rope::Scaling::Linear) {
            m_design.keys.addText(keyOf("rope.scaling.type"), "linear");
            addNumber("rope.scaling.factor", rope.stretch);
        } else if (rope.scaling == Rope::Scaling::Yarn) {
            addYarn();
        } else if (rope.scaling == Rope::Scaling::Llama3 && m_family.takesRopeFactors) {
            std::ranges::transform(ropeOfType("default").frequencies, rope.frequencies,
                                   std::back_inserter(m_design.ropeFactors), std::divides());
        } else if (rope.scaling != Rope::Scaling::None) {
            throw unfollowed("its rope_type");
        }
    }

    void addYarn()
    {
        const Rope& rope = m_model.rope;
        const Rope usual = ropeOfType("yarn");
        if (usual.frequencies != rope.frequencies || rope.stretch < 1)
            throw unfollowed("its settings of YaRN, such as beta_fast, beta_slow or truncate");
        m_design.keys.addText(keyOf("rope.scaling.type"), "yarn");
        addNumber("rope.scaling.factor", rope.stretch);
        addCount("rope.scaling.original_context_length", rope.shortContext);
        if (rope.magnitude != usual.magnitude)
            addNumber("rope.scaling.attn_factor", rope.magnitude / usual.magnitude);
    }

    void addNorm(const std::string& module, std::int64_t size)
    {
        m_design.slots.push_back({module + ".weight", {size}, false, true});
        if (m_model.normsCenter)
            m_design.slots.push_back({module + ".bias", {size}, false, true});
    }

    void addLinear(const std::string& layer, std::string_view module, std::int64_t outputs,
                   std::int64_t inputs)
    {
        const std::string stem = fmt::format("{}{}.", layer, module);
        const std::int64_t heads = ggufPermutedHeads(stem, m_description);
        m_design.slots.push_back({stem + "weight", {outputs, inputs}, false, false, heads});
        const bool isDeclared =
            module.starts_with("attn") ? m_model.mayHaveAttentionBiases : m_model.mayHaveOtherBiases;
        if (isDeclared && isListed(module, m_family.biases))
            m_design.slots.push_back({stem + "bias", {outputs}, !m_model.normsCenter, true, heads});
    }

    void addLayer(const std::string& layer)
    {
        const std::int64_t hidden = m_model.hidden;
        const std::int64_t queries = m_model.heads * m_model.headSize;
        const std::int64_t keys = m_model.keyValueHeads * m_model.headSize;
        addNorm(layer + "attn_norm", hidden);
        if (m_model.learnsPositions) {
            addLinear(layer, "attn_qkv", queries + (2 * keys), hidden);
        } else {
            addLinear(layer, "attn_q", queries, hidden);
            addLinear(layer, "attn_k", keys, hidden);
            addLinear(layer, "attn_v", keys, hidden);
        }
        if (m_model.normsHeads) {
            addNorm(layer + "attn_q_norm", m_model.headSize);
            addNorm(layer + "attn_k_norm", m_model.headSize);
        }
        addLinear(layer, "attn_output", hidden, queries);
        addNorm(layer + "ffn_norm", hidden);
        if (m_model.gatesFeedForward)
            addLinear(layer, "ffn_gate", m_model.feedForward, hidden);
        addLinear(layer, "ffn_up", m_model.feedForward, hidden);
        addLinear(layer, "ffn_down", hidden, m_model.feedForward);
    }

    const ModelDescription& m_description;
    const ConvertedFamily& m_family;
    Architecture m_model;
    const std::string& m_title;
    GgufDesign m_design;
};

} // namespace

GgufDesign GgufDesign::of(const ModelDescription& model, const Config& config, std::int64_t vocabulary,
                          const std::string& title)
{
    const ConvertedFamily* family = findConvertedFamily(model);
    QUANTLOUPE_ASSERT(family != nullptr);
    Architecture architecture = Architecture::read(model, config, {}, title + " in llama.cpp");
    // The config may leave the numbers of heads to the family's defaults.
    ModelDescription described = model;
    described.heads = architecture.heads;
    described.keyValueHeads = architecture.keyValueHeads;
    return GgufDesigner(described, *family, std::move(architecture), title).design(vocabulary);
}

bool convertsToGguf(const ModelDescription& model)
{
    return findConvertedFamily(model) != nullptr;
}

std::string familiesThatConvertToGguf()
{
    return listOf(convertedFamilies, &ConvertedFamily::modelType, ", ", " and ");
}

} // namespace quantloupe
