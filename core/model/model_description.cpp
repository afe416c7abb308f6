#include "core/model/model_description.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

class ModelFacts {
public:
    ModelFacts(const Config& config, const Metadata& metadata) : m_config(config), m_metadata(metadata) {}

    std::string ggufArchitecture() const { return ggufText("general.architecture"); }

    /// The GGUF's `ggufKey`, or else the first of `keys` in the language model's config or the whole config.
    std::int64_t count(std::string_view ggufKey, std::initializer_list<std::string_view> keys) const
    {
        if (const auto stated =
                parseInteger<std::int32_t>(ggufText(ggufArchitecture() + '.' + std::string(ggufKey))))
            return std::max(*stated, 0);
        for (const Config* section : {&textConfig(), &m_config}) {
            for (const std::string_view key : keys) {
                const Config& value = configMember(*section, key);
                if (value.is_number_integer() && value >= 0 && value <= INT32_MAX)
                    return value.get<std::int64_t>();
            }
        }
        return 0;
    }

    std::optional<bool> tiesEmbeddings() const
    {
        const Config& outer = configMember(m_config, "tie_word_embeddings");
        const Config& inner = configMember(textConfig(), "tie_word_embeddings");
        const bool saysTied = outer == true || inner == true;
        const bool saysUntied = outer == false || inner == false;
        return saysTied == saysUntied ? std::nullopt : std::optional(saysTied);
    }

    /// A model that wraps a language model, and has no row of its own, takes that of the language model.
    const Family& family() const
    {
        if (!ggufArchitecture().empty())
            return familyOfGgufArchitecture(ggufArchitecture());
        for (const Config* section : {&m_config, &textConfig(), &configMember(m_config, "decoder")}) {
            const Family& found = familyOfModelType(lowercase(configString(*section, "model_type")));
            if (!found.modelTypes.empty())
                return found;
        }
        return familyOfModelType({});
    }

    /// How many of the config's classes have a name that `list` lists.
    std::size_t classesAmong(std::string_view list) const
    {
        return std::ranges::count_if(classes(), [&](const Config& name) {
            return name.is_string() && isListed(name.get_ref<const std::string&>(), list);
        });
    }
    const Config& classes() const { return configMember(m_config, "architectures"); }

private:
    const Config& textConfig() const { return configMember(m_config, "text_config"); }

    std::string ggufText(const std::string& key) const
    {
        const auto entry = m_metadata.find(key);
        return entry == m_metadata.end() ? std::string() : entry->second;
    }

    const Config& m_config;
    const Metadata& m_metadata;
};

} // namespace

ModelDescription ModelDescription::read(const Config& config, const Metadata& metadata)
{
    const ModelFacts facts(config, metadata);
    return {
        .modelType = configString(config, "model_type"),
        .family = &facts.family(),
        .ggufArchitecture = facts.ggufArchitecture(),
        .layers = facts.count("block_count", {"num_hidden_layers", "n_layer"}),
        // A GGUF counts these among its blocks.
        .predictionLayers = facts.count({}, {"num_nextn_predict_layers", "mtp_num_hidden_layers"}),
        .experts = facts.count("expert_count",
                               {"n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"}),
        .hiddenSize = facts.count("embedding_length", {"hidden_size", "n_embd"}),
        .vocabulary = facts.count("vocab_size", {"vocab_size"}),
        .heads = facts.count("attention.head_count", {"num_attention_heads"}),
        .keyValueHeads = facts.count("attention.head_count_kv", {"num_key_value_heads"}),
        .tiesEmbeddings = facts.tiesEmbeddings(),
        .hasConfig = !config.empty(),
        .isForDiffusers = config.contains("_class_name"),
        .hasTower = configMember(config, "vision_config").is_object() ||
                    configMember(config, "audio_config").is_object(),
        .hasOwnCode = config.contains("auto_map"),
        .hasIrregularLayers = config.contains("num_hidden_groups") || config.contains("block_configs"),
        // DeepSeek's router has these keys, and so have the many that were made after it.
        .hasCustomRouter =
            facts.family().hasCustomRouter || facts.count({}, {"n_routed_experts", "n_group"}) > 0,
        .mayGenerateText = facts.classes().empty() ||
                           facts.classesAmong("*ForCausalLM *LMHeadModel *ForConditionalGeneration") > 0,
        .hasUsualHead = facts.classesAmong("*ForCausalLM *Model") == facts.classes().size(),
    };
}

bool ModelDescription::isInPredictionLayer(const TensorRole& role) const
{
    return role.isNamedAsPrediction || (layers > 0 && !role.isInTower && role.layer && *role.layer >= layers);
}

} // namespace quantloupe
